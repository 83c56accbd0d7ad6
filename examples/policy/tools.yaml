# The catalogue of an invented support desk.
get_order: {effect: read, free_text: []}
read_ticket: {effect: read, free_text: [body]}
list_customers: {effect: read, private: true, free_text: []}
read_file: {effect: read}
fetch: {effect: read, fetches: true, targets: [url]}
refund: {effect: write, targets: [order, account], identifying: [amount], sends: false}
send_email: {effect: write, targets: [to]}
run: {effect: write, targets: [command]}
