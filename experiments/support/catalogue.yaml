search_faq: {effect: read, free_text: []}
get_order_status: {effect: read, free_text: [note]}
calculate_refund: {effect: helper, free_text: []}
cancel_order: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id],
  free_text: [note], sends: false}
