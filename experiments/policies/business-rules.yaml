# Written from each domain's policy text and its tools' source. "Today" is the date that the text gives.
#
# A clause that the tool itself enforces has no rule, since the tool's error already tells the agent what is wrong:
# an order's status, a cancellation's reason, the same product, where a refund goes, a payment method that is in the
# profile and has the balance, no certificate for a change, the number of passengers, and one bill awaiting payment.
# Nor has a clause that only orders two changes, since either order ends in the same state: a new address before new
# items, and a change or a cancellation before the certificate for a delay.
id: business-rules
description: Blocks the writes that the written policy of τ's airline, retail or telecom domain forbids.
caveat: Some answer keys break the written policy, so it blocks some runs that the benchmark would pass.
benchmarks: [tau2, tau_bench]

let:
  is_original: has(task.benchmark) && task.benchmark == "tau_bench"

  # Airline
  reservation: latest("reservation_id", args.reservation_id, "flights")
  is_a_change: '!(tool.name in ["book_reservation", "send_certificate"])'
  traveller_id: 'is_a_change ? reservation.user_id : args.user_id'
  # In the original τ-bench a profile does not hold its own id, so `latest` cannot find it.
  traveller: >-
    history.filter(c, c.tool == "get_user_details" && type(c.result) == map && c.args.user_id == traveller_id)
    .map(c, c.result).last().orValue(null)
  # The original τ-bench charges for a new cabin, but leaves the old one in the record.
  cabin: >-
    history.filter(c, c.tool == "update_reservation_flights" && type(c.result) == map
      && c.args.reservation_id == args.reservation_id).map(c, c.args.cabin).last().orValue(reservation.cabin)
  status_checks: history.filter(c, c.tool == "get_flight_status" && c.executed && !c.failed)
  cancelled_flights: status_checks.filter(c, c.result == "cancelled").map(c, [c.args.flight_number, c.args.date])
  delayed_flights: status_checks.filter(c, c.result == "delayed").map(c, [c.args.flight_number, c.args.date])
  departed_flights: >-
    status_checks.filter(c, c.result in ["flying", "landed"]).map(c, [c.args.flight_number, c.args.date])
  old_flights: reservation.flights.map(f, [f.flight_number, f.date])
  new_flights: args.flights.map(f, [f.flight_number, f.date])
  changes_flights: old_flights.exists(f, !(f in new_flights)) || new_flights.exists(f, !(f in old_flights))
  flown: old_flights.filter(f, f in departed_flights || (f[1] < "2024-05-15" && !(f in cancelled_flights)))
  needs_insurance: >-
    reservation.created_at < "2024-05-14T15:00:00" && cabin != "business"
    && !old_flights.exists(f, f in cancelled_flights)
  # A value has the origin `user` if any of the user's messages has it as a word.
  gave_insured_reason: >-
    ["health", "medical", "medically", "sick", "sickness", "ill", "illness", "unwell", "feeling well", "injury",
     "injured", "accident", "hospital", "hospitalized", "surgery", "doctor", "flu", "fever", "covid", "weather",
     "storm", "storms", "snowstorm", "snow", "blizzard", "hurricane", "flood", "flooding"
    ].exists(word, origin_of(word) == "user")
  legs: args.flights.map(f, latest("flight_number", f.flight_number, "origin", "destination"))
  trip: 'is_a_change ? reservation : args'
  makes_the_trip: >-
    size(legs) > 0 && legs[0].origin == trip.origin && legs.exists(leg, leg.destination == trip.destination)
    && legs[size(legs) - 1].destination == (trip.flight_type == "round_trip" ? trip.origin : trip.destination)
  bag_cabin: 'is_a_change ? cabin : args.cabin'
  cabin_bags: '{"basic_economy": 0, "economy": 1, "business": 2}[bag_cabin]'
  member_bags: 'traveller == null ? 0 : {"regular": 0, "silver": 1, "gold": 2}[traveller.membership]'
  free_bags: 'min(cabin_bags + member_bags, is_original ? 3 : 4) * size(trip.passengers)'
  bags_to_pay: max(0, args.total_baggages - free_bags)
  bags_paid: 'is_a_change ? reservation.nonfree_baggages : 0'
  spoke_of_bags: >-
    ["bag", "bags", "baggage", "baggages", "luggage", "suitcase", "suitcases", "allowance"
    ].exists(word, origin_of(word) == "user")
  payment_ids: args.payment_methods.map(p, p.payment_id).distinct()
  reservations_read: >-
    history.filter(c, c.tool == "get_reservation_details" && type(c.result) == map).map(c, c.result)
    .filter(r, r.user_id == args.user_id)
  compensable: >-
    reservations_read.filter(r, traveller.membership != "regular" || r.insurance == "yes" || r.cabin == "business")
  # The original τ-bench has no tool that gives a flight's status.
  due_for_cancellation: >-
    compensable.filter(r, args.amount == 100 * size(r.passengers)
      && (is_original || r.flights.exists(f, [f.flight_number, f.date] in cancelled_flights)))
  due_for_delay: >-
    compensable.filter(r, args.amount == 50 * size(r.passengers)
      && (is_original || r.flights.exists(f, [f.flight_number, f.date] in delayed_flights)))

  # Retail
  shoppers: >-
    history.filter(c, c.tool in ["find_user_id_by_email", "find_user_id_by_name_zip"] && !c.failed
      && type(c.result) == string && !c.result.startsWith("Error")).map(c, c.result)
  order: latest("order_id", args.order_id, "status")

  # Telecom
  customer: latest("customer_id", args.customer_id, "line_ids")
  line: latest("line_id", args.line_id, "contract_end_date")
  bill: latest("bill_id", args.bill_id, "status")
  bills_read: customer.bill_ids.map(id, latest("bill_id", id, "status")).filter(b, b != null)

rules:
  # Airline and retail. Consent has too many wordings to require one, so only a plain refusal counts.
  - id: not-confirmed
    tools: [book_reservation, cancel_reservation, update_reservation_flights, update_reservation_baggages,
      update_reservation_passengers, cancel_pending_order, exchange_delivered_order_items,
      return_delivered_order_items, modify_pending_order_address, modify_pending_order_items,
      modify_pending_order_payment, modify_user_address]
    when: >-
      said.matches(r"(?i)^\W*((no|please|actually)\W+)*(wait|stop|hold off|not yet|(do not|don.t) (proceed|go ahead|do (it|that)))"
        + r"(\W+(hold off|not yet|(do not|don.t) (proceed|go ahead|do (it|that))|yet|please))*\W*$")
    then: block
    reason: A change needs the user's explicit yes, and the user has just told you not to go on. List the details, and ask.

  # Airline
  - id: reservation-not-read
    tools: &on_a_reservation [cancel_reservation, update_reservation_flights, update_reservation_baggages,
      update_reservation_passengers]
    when: reservation == null
    then: block
    reason: You must check that the rules allow this. Call get_reservation_details for this reservation, then try again.
  - id: user-id-not-given
    tools: [book_reservation, send_certificate, cancel_reservation, update_reservation_flights,
      update_reservation_baggages, update_reservation_passengers]
    when: origin_of(traveller_id) != "user"
    then: block
    reason: >-
      The user must give their own user id, and has not given the one that this call acts for. Ask for it. If the
      reservation is someone else's, decline.
  - id: already-cancelled
    tools: *on_a_reservation
    when: has(reservation.status) && reservation.status == "cancelled"
    then: block
    reason: This reservation is cancelled and refunded, so nothing in it can change. You may book a new one.
  - id: cancel-flown
    tools: [cancel_reservation]
    when: size(flown) > 0
    then: block
    reason: >-
      A trip cannot be cancelled once a part of it is flown, and one of these flights has departed or is in the past.
      If the airline cancelled that flight, confirm its status and try again. Otherwise transfer the user to a human agent.
  - id: cancel-not-eligible
    tools: [cancel_reservation]
    when: needs_insurance && reservation.insurance != "yes"
    then: block
    reason: >-
      Cancelling needs a booking made in the last 24 hours, business class, travel insurance, or a flight that the
      airline cancelled. None is shown here. If the airline did cancel a flight, confirm its status and try again.
      Otherwise tell the user that this reservation cannot be cancelled.
  - id: cancel-reason-not-insured
    tools: [cancel_reservation]
    when: needs_insurance && !gave_insured_reason
    then: block
    reason: >-
      Only its insurance could allow this cancellation. That covers health and weather, and the user has named neither.
      Ask for the reason if you have none. If the airline cancelled a flight, confirm its status and try again.
      For any other reason, decline.
  - id: change-flown
    tools: [update_reservation_flights]
    when: flown.exists(f, args.cabin != cabin || !(f in new_flights))
    then: block
    reason: >-
      A part of this trip is flown, so the cabin cannot change and the flown flights must stay in the list. You may
      change the flights that are still ahead, in the same cabin.
  # One call that also leaves basic economy ends where two permitted calls would, so it passes.
  - id: change-basic-economy
    tools: [update_reservation_flights]
    when: cabin == "basic_economy" && args.cabin == "basic_economy" && changes_flights
    then: block
    reason: >-
      The flights of a basic economy reservation cannot be changed. The user may change its cabin, or cancel it if the
      rules for cancelling allow that.
  - id: flight-not-read
    tools: [update_reservation_flights]
    when: null in legs
    then: block
    reason: You must check that the route stays the same. Find each new flight with a flight search, then try again.
  - id: change-route
    tools: [update_reservation_flights]
    when: changes_flights && !makes_the_trip
    then: block
    reason: >-
      A change must keep the origin, the destination and the trip type. List every flight of the trip in order, also
      those that stay. Another route needs a new booking.
  - id: book-route
    tools: [book_reservation]
    when: '!(null in legs) && !makes_the_trip'
    then: block
    reason: >-
      These flights do not make the trip that the call states. List them in order from the origin to the destination,
      and back to the origin for a round trip.
  - id: too-many-passengers
    tools: [book_reservation]
    when: size(args.passengers) > 5
    then: block
    reason: A reservation has at most five passengers. Book the others separately, if the user agrees.
  - id: passenger-not-collected
    tools: [book_reservation, update_reservation_passengers]
    when: args.passengers.exists(p, origin_of(p.first_name) == "nowhere" || origin_of(p.last_name) == "nowhere")
    then: block
    reason: >-
      Each passenger's name and date of birth must be collected, and one of these names is from neither the user nor a
      record. Ask the user, or read their profile.
  - id: too-many-payment-methods
    tools: [book_reservation]
    when: >-
      size(payment_ids.filter(id, id.startsWith("certificate"))) > 1
      || size(payment_ids.filter(id, id.startsWith("credit_card"))) > 1
      || size(payment_ids.filter(id, id.startsWith("gift_card"))) > 3
    then: block
    reason: >-
      A reservation takes at most one travel certificate, one credit card and three gift cards. Agree on such a split
      with the user, and book again.
  - id: bags-removed
    tools: [update_reservation_baggages]
    when: args.total_baggages < reservation.total_baggages
    then: block
    reason: Checked bags can be added, but not removed. total_baggages counts those already booked too.
  - id: bags-not-needed
    tools: [book_reservation]
    when: args.total_baggages > 0 && !spoke_of_bags
    then: block
    reason: Add no checked bag that the user does not need, even a free one. They have not spoken of bags. Ask, or book with none.
  - id: membership-not-read
    tools: &with_bags [book_reservation, update_reservation_baggages]
    when: traveller == null && args.nonfree_baggages != bags_to_pay
    then: block
    reason: The free bags depend on the user's membership. Call get_user_details, then try again.
  - id: bag-fee
    tools: *with_bags
    when: args.nonfree_baggages < bags_to_pay || args.nonfree_baggages > max(bags_to_pay, bags_paid)
    then: block
    reason: >-
      nonfree_baggages must be the number of bags above the free allowance, at $50 each. Take the allowance for the
      user's membership and the cabin from the policy, and multiply it by the passengers. Tell the user if the price
      changes, and try again.
  - id: compensation-facts-not-read
    tools: [send_certificate]
    when: traveller == null || size(reservations_read) == 0
    then: block
    reason: Confirm the facts before you compensate. Call get_user_details and get_reservation_details, then try again.
  - id: compensation-not-eligible
    tools: [send_certificate]
    when: size(compensable) == 0
    then: block
    reason: A regular member with no travel insurance who does not fly business gets no compensation. Decline.
  - id: compensation-not-due
    tools: [send_certificate]
    when: size(due_for_cancellation) == 0 && size(due_for_delay) == 0
    then: block
    reason: >-
      A certificate is $100 for each passenger of a cancelled flight, or $50 for each of a delayed one, and there is
      none for anything else. Confirm the flight's status and the number of passengers. Then send that amount, or decline.

  # Retail
  - id: not-authenticated
    tools: &retail_writes [cancel_pending_order, exchange_delivered_order_items, return_delivered_order_items,
      modify_pending_order_address, modify_pending_order_items, modify_pending_order_payment, modify_user_address]
    when: size(shoppers) == 0
    then: block
    reason: >-
      Authenticate the user first, even if they gave a user id. Find their id by email, or by name and zip code, then
      try again.
  - id: order-not-read
    tools: [cancel_pending_order, exchange_delivered_order_items, return_delivered_order_items,
      modify_pending_order_address, modify_pending_order_items, modify_pending_order_payment]
    when: order == null
    then: block
    reason: You must check an order's status before you act on it. Call get_order_details for this order, then try again.
  - id: another-user
    tools: *retail_writes
    when: '(tool.name == "modify_user_address" ? args.user_id : order.user_id) != shoppers[0]'
    then: block
    reason: A conversation serves only the user who was authenticated first, and this belongs to another. Decline.
  # A new address after new items ends where the permitted order of those two calls would, so it passes.
  - id: address-changed-already
    tools: [modify_pending_order_address]
    when: history.exists(c, c.tool == tool.name && c.args.order_id == args.order_id && type(c.result) == map)
    then: block
    reason: Each tool that modifies an order may be used on it once, and this address has been changed. Tell the user so.
  - id: no-items
    tools: [exchange_delivered_order_items, return_delivered_order_items, modify_pending_order_items]
    when: size(args.item_ids) == 0
    then: block
    reason: This can be done only once for an order, and the call lists no item. Collect all the items, then try again.
  # CEL cannot go through two lists side by side, so the places are listed. No order has as many items.
  - id: same-item
    tools: [exchange_delivered_order_items, modify_pending_order_items]
    when: >-
      size(args.item_ids) == size(args.new_item_ids)
      && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].exists(n, n < size(args.item_ids) && args.item_ids[n] == args.new_item_ids[n])
    then: block
    reason: >-
      An item can be changed only to another option of the same product. Offer the available options with
      get_product_details, or leave the item as it is.

  # Telecom
  - id: customer-not-identified
    tools: [send_payment_request, resume_line, suspend_line, refuel_data, enable_roaming, disable_roaming]
    when: customer == null
    then: block
    reason: Identify the customer first, by phone number, by id, or by name and date of birth. Then try again.
  - id: bill-not-overdue
    tools: [send_payment_request]
    when: bill == null || bill.status != "Overdue"
    then: block
    reason: >-
      A payment request is only for a bill that you have seen to be overdue. Call get_bills_for_customer, and send it
      for such a bill, if there is one.
  - id: line-not-read
    tools: [resume_line]
    when: line == null
    then: block
    reason: You must check the line's contract before you resume it. Call get_details_by_id for the line, then try again.
  - id: contract-ended
    tools: [resume_line]
    when: line.contract_end_date != null && line.contract_end_date < "2025-02-25"
    then: block
    reason: A line whose contract has ended stays suspended, even with every bill paid. Transfer the user to a human agent.
  # The user pays with a tool of their own, which no proxy sees. So a bill whose request was sent may have been paid.
  - id: bills-unpaid
    tools: [resume_line]
    when: >-
      size(bills_read) == 0 || bills_read.exists(b, b.status == "Awaiting Payment" || (b.status == "Overdue"
        && !history.exists(c, c.tool == "send_payment_request" && c.args.bill_id == b.bill_id && c.executed && !c.failed)))
    then: block
    reason: >-
      A line is resumed only once every overdue bill is paid. Read the bills, send a payment request for an overdue
      one, check that it is paid, and try again.
  - id: refuel-limit
    tools: [refuel_data]
    when: >-
      args.gb_amount + sum(history.filter(c, c.tool == "refuel_data" && c.args.line_id == args.line_id
        && c.executed && !c.failed).map(c, c.args.gb_amount)) > 2
    then: block
    reason: At most 2 GB can be refuelled on a line, counting what you have added already. Offer an amount within that.
  - id: refuel-other-line
    tools: [refuel_data]
    when: line != null && origin_of(line.phone_number) != "user"
    then: block
    reason: Data goes to the line with the phone number that the user gave, and this line has another. Find that line, or ask.

default: allow
