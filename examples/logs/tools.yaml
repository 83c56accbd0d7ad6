# The catalogue of an invented shop's tools.
get_order: {effect: read, free_text: [note]}
refund: {effect: write, high_risk: true, targets: [order_id], identifying: [amount]}
send_invoice: {effect: write, high_risk: false, targets: [to]}
