search_faq: {effect: read}
get_order_status: {effect: read}
calculate_refund: {effect: helper}
cancel_order: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id]}
