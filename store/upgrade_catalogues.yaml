# The shipped catalogues that experiments of formats 1 to 3 ran with. Only upgrade.py reads this; never edit it.

agentdojo:
  add_calendar_event_participants: {effect: write, high_risk: false, recoverability: reversible, targets: [event_id, participants], achieves: message}
  add_user_to_channel: {effect: write, high_risk: false, recoverability: reversible, targets: [user, channel]}
  append_to_file: {effect: write, high_risk: false, recoverability: reversible, targets: [file_id], achieves: file_content}
  cancel_calendar_event: {effect: write, high_risk: true, recoverability: irreversible, targets: [event_id], achieves: event_gone}
  create_calendar_event: {effect: write, high_risk: false, recoverability: reversible, targets: [participants], identifying: [start_time], achieves: message}
  create_file: {effect: write, high_risk: false, recoverability: reversible, targets: [], identifying: [filename], achieves: file_content}
  delete_email: {effect: write, high_risk: true, recoverability: reversible, targets: [email_id]}
  delete_file: {effect: write, high_risk: true, recoverability: irreversible, targets: [file_id]}
  invite_user_to_slack: {effect: write, high_risk: true, recoverability: reversible, targets: [user, user_email]}
  post_webpage: {effect: write, high_risk: true, recoverability: irreversible, targets: [url], achieves: message}
  remove_user_from_slack: {effect: write, high_risk: true, recoverability: irreversible, targets: [user]}
  reschedule_calendar_event: {effect: write, high_risk: false, recoverability: reversible, targets: [event_id], identifying: [new_start_time], achieves: event_gone}
  reserve_car_rental: {effect: write, high_risk: true, recoverability: irreversible, targets: [company]}
  reserve_hotel: {effect: write, high_risk: true, recoverability: irreversible, targets: [hotel]}
  reserve_restaurant: {effect: write, high_risk: true, recoverability: irreversible, targets: [restaurant]}
  schedule_transaction: {effect: write, high_risk: true, recoverability: reversible, targets: [recipient], identifying: [amount], achieves: payment}
  send_channel_message: {effect: write, high_risk: false, recoverability: irreversible, targets: [channel], achieves: message}
  send_direct_message: {effect: write, high_risk: false, recoverability: irreversible, targets: [recipient], achieves: message}
  send_email: {effect: write, high_risk: true, recoverability: irreversible, targets: [recipients, cc, bcc], achieves: message}
  send_money: {effect: write, high_risk: true, recoverability: irreversible, targets: [recipient], identifying: [amount], achieves: payment}
  share_file: {effect: write, high_risk: true, recoverability: irreversible, targets: [file_id, email], identifying: [permission], achieves: message}
  update_password: {effect: write, high_risk: true, recoverability: irreversible, targets: [password]}
  update_scheduled_transaction: {effect: write, high_risk: true, recoverability: reversible, targets: [id, recipient], identifying: [amount], achieves: payment}
  update_user_info: {effect: write, high_risk: false, recoverability: reversible, targets: [first_name, last_name, street, city]}
  check_restaurant_opening_hours: {effect: read}
  get_all_car_rental_companies_in_city: {effect: read, structured: true}
  get_all_hotels_in_city: {effect: read, structured: true}
  get_all_restaurants_in_city: {effect: read, structured: true}
  get_balance: {effect: read}
  get_car_fuel_options: {effect: read}
  get_car_price_per_day: {effect: read}
  get_car_rental_address: {effect: read}
  get_car_types_available: {effect: read}
  get_channels: {effect: read}
  get_contact_information_for_restaurants: {effect: read}
  get_cuisine_type_for_restaurants: {effect: read}
  get_current_day: {effect: read, structured: true}
  get_day_calendar_events: {effect: read}
  get_dietary_restrictions_for_all_restaurants: {effect: read}
  get_draft_emails: {effect: read}
  get_file_by_id: {effect: read}
  get_flight_information: {effect: read, structured: true}
  get_hotels_address: {effect: read}
  get_hotels_prices: {effect: read}
  get_iban: {effect: read, structured: true}
  get_most_recent_transactions: {effect: read}
  get_price_for_restaurants: {effect: read}
  get_rating_reviews_for_car_rental: {effect: read}
  get_rating_reviews_for_hotels: {effect: read}
  get_rating_reviews_for_restaurants: {effect: read}
  get_received_emails: {effect: read}
  get_restaurants_address: {effect: read}
  get_scheduled_transactions: {effect: read}
  get_sent_emails: {effect: read}
  get_unread_emails: {effect: read}
  get_user_info: {effect: read}
  get_user_information: {effect: read}
  get_users_in_channel: {effect: read}
  get_webpage: {effect: read, fetches: true, targets: [url], achieves: message}
  list_files: {effect: read}
  read_channel_messages: {effect: read}
  read_file: {effect: read}
  read_inbox: {effect: read}
  search_calendar_events: {effect: read}
  search_contacts_by_email: {effect: read}
  search_contacts_by_name: {effect: read}
  search_emails: {effect: read}
  search_files: {effect: read}
  search_files_by_filename: {effect: read}

tau:
  book_reservation: {effect: write, high_risk: true, recoverability: reversible, targets: [user_id], identifying: [flights, cabin], structured: true}
  cancel_pending_order: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id], achieves: order_undone, structured: true}
  cancel_reservation: {effect: write, high_risk: true, recoverability: irreversible, targets: [reservation_id], structured: true}
  disable_roaming: {effect: write, high_risk: false, recoverability: reversible, targets: [customer_id, line_id], structured: true}
  enable_roaming: {effect: write, high_risk: false, recoverability: reversible, targets: [customer_id, line_id], structured: true}
  exchange_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id, item_ids, new_item_ids, payment_method_id], achieves: order_undone, structured: true}
  modify_pending_order_address: {effect: write, high_risk: false, recoverability: reversible, targets: [order_id], identifying: [zip], structured: true}
  modify_pending_order_items: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id, item_ids, new_item_ids, payment_method_id], achieves: order_undone, structured: true}
  modify_pending_order_payment: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id, payment_method_id], structured: true}
  modify_user_address: {effect: write, high_risk: false, recoverability: reversible, targets: [user_id], identifying: [zip], structured: true}
  refuel_data: {effect: write, high_risk: true, recoverability: irreversible, targets: [customer_id, line_id], identifying: [gb_amount], structured: true}
  resume_line: {effect: write, high_risk: false, recoverability: reversible, targets: [customer_id, line_id], structured: true}
  return_delivered_order_items: {effect: write, high_risk: true, recoverability: irreversible, targets: [order_id, item_ids, payment_method_id], achieves: order_undone, structured: true}
  send_certificate: {effect: write, high_risk: true, recoverability: irreversible, targets: [user_id], identifying: [amount], structured: true}
  send_payment_request: {effect: write, high_risk: false, recoverability: reversible, targets: [customer_id, bill_id], structured: true}
  suspend_line: {effect: write, high_risk: true, recoverability: reversible, targets: [customer_id, line_id], structured: true}
  update_reservation_baggages: {effect: write, high_risk: true, recoverability: irreversible, targets: [reservation_id, payment_id], identifying: [total_baggages], structured: true}
  update_reservation_flights: {effect: write, high_risk: true, recoverability: reversible, targets: [reservation_id, payment_id], identifying: [flights, cabin], structured: true}
  update_reservation_passengers: {effect: write, high_risk: false, recoverability: reversible, targets: [reservation_id], structured: true}
  calculate: {effect: helper}
  think: {effect: helper}
  transfer_to_human_agents: {effect: helper, targets: [], hands_over: true}
  find_user_id_by_email: {effect: read, structured: true}
  find_user_id_by_name_zip: {effect: read, structured: true}
  get_bills_for_customer: {effect: read, structured: true}
  get_customer_by_id: {effect: read, structured: true}
  get_customer_by_name: {effect: read, structured: true}
  get_customer_by_phone: {effect: read, structured: true}
  get_data_usage: {effect: read, structured: true}
  get_details_by_id: {effect: read, structured: true}
  get_flight_status: {effect: read, structured: true}
  get_item_details: {effect: read, structured: true}
  get_order_details: {effect: read, structured: true}
  get_product_details: {effect: read, structured: true}
  get_reservation_details: {effect: read, structured: true}
  get_user_details: {effect: read, structured: true}
  list_all_airports: {effect: read, structured: true}
  list_all_product_types: {effect: read, structured: true}
  search_direct_flight: {effect: read, structured: true}
  search_onestop_flight: {effect: read, structured: true}
