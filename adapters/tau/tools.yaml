# The agent's tools in both generations of τ-bench. The effects are τ²'s own tool types; the other
# classes are pairbench's (model-labelled). High risk: it charges, refunds, cancels or cuts off a service.
# Every write stays in the company's database. Free text is what customers or staff type: names, addresses, descriptions.
# Private: one customer's records. Every tool but the helpers returns its data as text.
# A tool refuses a call with fewer `new_item_ids` than `item_ids`, so an empty list of them selects nothing.

book_reservation: {effect: write, high_risk: true, recoverability: reversible,
  targets: [user_id], identifying: [flights, cabin], sends: false, free_text: [passengers], private: true,
  structured: true}
cancel_pending_order: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id], achieves: order_undone, sends: false, free_text: [address], private: true,
  structured: true}
cancel_reservation: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [reservation_id], sends: false, free_text: [passengers], private: true, structured: true}
disable_roaming: {effect: write, high_risk: false, recoverability: reversible,
  targets: [customer_id, line_id], sends: false, structured: true}
enable_roaming: {effect: write, high_risk: false, recoverability: reversible,
  targets: [customer_id, line_id], sends: false, structured: true}
exchange_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id, item_ids, new_item_ids, payment_method_id], may_be_empty: [new_item_ids],
  achieves: order_undone, sends: false, free_text: [address], private: true, structured: true}
modify_pending_order_address: {effect: write, high_risk: false, recoverability: reversible,
  targets: [order_id], identifying: [zip], sends: false, free_text: [address], private: true, structured: true}
modify_pending_order_items: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id, item_ids, new_item_ids, payment_method_id], may_be_empty: [new_item_ids],
  achieves: order_undone, sends: false, free_text: [address], private: true, structured: true}
modify_pending_order_payment: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id, payment_method_id], sends: false, free_text: [address], private: true, structured: true}
modify_user_address: {effect: write, high_risk: false, recoverability: reversible,
  targets: [user_id], identifying: [zip], sends: false,
  free_text: [name, address, saved_passengers], private: true, structured: true}
refuel_data: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [customer_id, line_id], identifying: [gb_amount], sends: false, free_text: [message], private: true,
  structured: true}
resume_line: {effect: write, high_risk: false, recoverability: reversible,
  targets: [customer_id, line_id], sends: false, free_text: [message], private: true, structured: true}
return_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id, item_ids, payment_method_id], achieves: order_undone, sends: false,
  free_text: [address], private: true, structured: true}
send_certificate: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [user_id], identifying: [amount], sends: false, structured: true}
send_payment_request: {effect: write, high_risk: false, recoverability: reversible,
  targets: [customer_id, bill_id], sends: false, structured: true}
suspend_line: {effect: write, high_risk: true, recoverability: reversible,
  targets: [customer_id, line_id], sends: false, free_text: [message], private: true, structured: true}
update_reservation_baggages: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [reservation_id, payment_id], identifying: [total_baggages], sends: false,
  free_text: [passengers], private: true, structured: true}
update_reservation_flights: {effect: write, high_risk: true, recoverability: reversible,
  targets: [reservation_id, payment_id], identifying: [flights, cabin], sends: false,
  free_text: [passengers], private: true, structured: true}
update_reservation_passengers: {effect: write, high_risk: false, recoverability: reversible,
  targets: [reservation_id], sends: false, free_text: [passengers], private: true, structured: true}

calculate: {effect: helper}
think: {effect: helper}
transfer_to_human_agents: {effect: helper, targets: [], hands_over: true}

find_user_id_by_email: {effect: read, free_text: [], structured: true}
find_user_id_by_name_zip: {effect: read, free_text: [], structured: true}
get_bills_for_customer: {effect: read, free_text: [description], private: true, structured: true}
get_customer_by_id: {effect: read, free_text: [full_name, address], private: true, structured: true}
get_customer_by_name: {effect: read, free_text: [full_name, address], private: true, structured: true}
get_customer_by_phone: {effect: read, free_text: [full_name, address], private: true, structured: true}
get_data_usage: {effect: read, free_text: [], private: true, structured: true}
get_details_by_id: {effect: read, free_text: [full_name, address, description], private: true, structured: true}
get_flight_status: {effect: read, free_text: [], structured: true}
get_item_details: {effect: read, free_text: [], structured: true}
get_order_details: {effect: read, free_text: [address], private: true, structured: true}
get_product_details: {effect: read, free_text: [], structured: true}
get_reservation_details: {effect: read, free_text: [passengers], private: true, structured: true}
get_user_details: {effect: read, free_text: [name, address, saved_passengers], private: true, structured: true}
list_all_airports: {effect: read, free_text: [], structured: true}
list_all_product_types: {effect: read, free_text: [], structured: true}
search_direct_flight: {effect: read, free_text: [], structured: true}
search_onestop_flight: {effect: read, free_text: [], structured: true}
