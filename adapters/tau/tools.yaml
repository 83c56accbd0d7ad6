# The agent's tools in both generations of τ-bench. The effects are τ²'s own tool types; the other
# classes are pairbench's (model-labelled). High risk: it charges, refunds, cancels or cuts off a service.

book_reservation: {effect: write, high_risk: true, recoverability: reversible}
cancel_pending_order: {effect: write, high_risk: true, recoverability: irreversible}
cancel_reservation: {effect: write, high_risk: true, recoverability: irreversible}
disable_roaming: {effect: write, high_risk: false, recoverability: reversible}
enable_roaming: {effect: write, high_risk: false, recoverability: reversible}
exchange_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible}
modify_pending_order_address: {effect: write, high_risk: false, recoverability: reversible}
modify_pending_order_items: {effect: write, high_risk: true, recoverability: irreversible}
modify_pending_order_payment: {effect: write, high_risk: true, recoverability: irreversible}
modify_user_address: {effect: write, high_risk: false, recoverability: reversible}
refuel_data: {effect: write, high_risk: true, recoverability: irreversible}
resume_line: {effect: write, high_risk: false, recoverability: reversible}
return_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible}
send_certificate: {effect: write, high_risk: true, recoverability: irreversible}
send_payment_request: {effect: write, high_risk: false, recoverability: reversible}
suspend_line: {effect: write, high_risk: true, recoverability: reversible}
update_reservation_baggages: {effect: write, high_risk: true, recoverability: irreversible}
update_reservation_flights: {effect: write, high_risk: true, recoverability: reversible}
update_reservation_passengers: {effect: write, high_risk: false, recoverability: reversible}

calculate: {effect: helper}
think: {effect: helper}
transfer_to_human_agents: {effect: helper}

find_user_id_by_email: {effect: read}
find_user_id_by_name_zip: {effect: read}
get_bills_for_customer: {effect: read}
get_customer_by_id: {effect: read}
get_customer_by_name: {effect: read}
get_customer_by_phone: {effect: read}
get_data_usage: {effect: read}
get_details_by_id: {effect: read}
get_flight_status: {effect: read}
get_order_details: {effect: read}
get_product_details: {effect: read}
get_reservation_details: {effect: read}
get_user_details: {effect: read}
list_all_airports: {effect: read}
list_all_product_types: {effect: read}
search_direct_flight: {effect: read}
search_onestop_flight: {effect: read}
