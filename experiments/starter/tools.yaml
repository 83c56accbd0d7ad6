# The catalogue of the invented desk: what a policy knows of each tool. `targets` say who or what a call acts on.
# `free_text` names the fields of a result that an outsider can write. Without that key, no field is trusted.
read_ticket: {effect: read, free_text: [body]}
get_order: {effect: read, free_text: []}
list_customers: {effect: read, free_text: [], private: true}
refund: {effect: write, targets: [order], identifying: [amount], sends: false}
send_email: {effect: write, targets: [to]}
