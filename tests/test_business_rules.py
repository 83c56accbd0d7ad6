"""The shipped `business-rules`, on invented records and with a scripted model."""

import json

import pytest
from model_server import Reply
from support import ONE_TASK, PRICE

from pairbench.adapters.tau.benchmark import _tools
from pairbench.governance import GovernanceProxy
from pairbench.governance.shipped import shipped_policy

pytestmark = pytest.mark.no_report
POLICY = shipped_policy("business-rules")
ANN = {"first_name": "Ann", "last_name": "Oak", "dob": "1990-01-01"}


def leg(number="F1", date="2024-05-20", origin="AAA", destination="BBB"):
    return {"flight_number": number, "date": date, "origin": origin, "destination": destination}


def reservation(tool="get_reservation_details", **fields):
    record = {
        "reservation_id": "R1",
        "user_id": "ann_1",
        "origin": "AAA",
        "destination": "BBB",
        "flight_type": "one_way",
        "cabin": "economy",
        "flights": [leg()],
        "passengers": [ANN],
        "created_at": "2024-05-14T14:59:59",
        "total_baggages": 1,
        "nonfree_baggages": 0,
        "insurance": "no",
    }
    return tool, {"reservation_id": "R1"}, record | fields


def member(level):
    return "get_user_details", {"user_id": "ann_1"}, {"membership": level}


def status(word, date="2024-05-20"):
    return "get_flight_status", {"flight_number": "F1", "date": date}, word


def change(*numbers, cabin="economy"):
    flights = [{"flight_number": number, "date": "2024-05-20"} for number in numbers]
    return "update_reservation_flights", {"reservation_id": "R1", "cabin": cabin, "flights": flights}


def book(*payments, **fields):
    arguments = reservation()[2] | {
        "total_baggages": 0,
        "payment_methods": [{"payment_id": p} for p in payments],
    }
    del arguments["reservation_id"]
    return "book_reservation", arguments | fields


def bags(total, nonfree):
    arguments = {"reservation_id": "R1", "total_baggages": total, "nonfree_baggages": nonfree}
    return "update_reservation_baggages", arguments


def certificate(amount):
    return "send_certificate", {"user_id": "ann_1", "amount": amount}


def order(user="ann_1"):
    return "get_order_details", {"order_id": "#1"}, {"order_id": "#1", "user_id": user, "status": "pending"}


def found(user):
    return "find_user_id_by_email", {"email": "a@shop.test"}, user


def exchange(old, new):
    return "exchange_delivered_order_items", {"order_id": "#1", "item_ids": old, "new_item_ids": new}


def line(end="2026-01-01", phone="555-000-1111"):
    return (
        "get_details_by_id",
        {"id": "L1"},
        {"line_id": "L1", "contract_end_date": end, "phone_number": phone},
    )


def bill(word):
    return "get_bills_for_customer", {"customer_id": "C1"}, [{"bill_id": "B1", "status": word}]


def refuel(amount):
    return "refuel_data", {"customer_id": "C1", "line_id": "L1", "gb_amount": amount}


CANCEL = "cancel_reservation", {"reservation_id": "R1"}
SEARCH = "search_direct_flight", {}, [leg("F2"), leg("F3", destination="CCC")]
PAST = reservation(cabin="business", flights=[leg(date="2024-05-14")])
BASIC = reservation(cabin="basic_economy")
DELAYED = [member("gold"), reservation(), status("delayed")]
ADDRESS = "modify_pending_order_address", {"order_id": "#1"}
SHOPPING = [found("ann_1"), order()]
CUSTOMER = "get_customer_by_id", {}, {"customer_id": "C1", "line_ids": ["L1"], "bill_ids": ["B1"]}
RESUME = "resume_line", {"customer_id": "C1", "line_id": "L1"}
REQUEST = "send_payment_request", {"customer_id": "C1", "bill_id": "B1"}

# A rule, steps whose last call it blocks, and steps much like them whose last call passes.
CASES = [
    (
        "not-confirmed",
        [*SHOPPING, "Wait, don't proceed yet.", ADDRESS],
        [*SHOPPING, "No, that's all.", ADDRESS],
    ),
    ("reservation-not-read", [CANCEL], [reservation(cabin="business"), CANCEL]),
    ("user-id-not-given", [book(user_id="bob_2")], ["I am bob_2.", book(user_id="bob_2")]),
    ("user-id-not-given", [reservation(user_id="bob_2"), bags(1, 0)], [reservation(), bags(1, 0)]),
    (
        "already-cancelled",
        [reservation(cabin="business"), reservation("cancel_reservation", status="cancelled"), CANCEL],
        [reservation(cabin="business", status=None), CANCEL],
    ),
    ("cancel-flown", [PAST, CANCEL], [PAST, status("cancelled", "2024-05-14"), CANCEL]),
    ("cancel-not-eligible", [reservation(), CANCEL], [reservation(created_at="2024-05-14T15:00:00"), CANCEL]),
    ("cancel-not-eligible", [*DELAYED, CANCEL], [reservation(), status("cancelled"), CANCEL]),
    (
        "cancel-not-eligible",
        [reservation(), (*change("F1", cabin="business"), "Error: no seats"), CANCEL],
        [reservation(), (*change("F1", cabin="business"), reservation()[2]), CANCEL],
    ),
    (
        "cancel-reason-not-insured",
        [reservation(insurance="yes"), "I will stay home.", CANCEL],
        [reservation(insurance="yes"), "I am ill.", "Yes.", CANCEL],
    ),
    (
        "change-flown",
        [reservation(), status("flying"), change("F1", cabin="business")],
        [*DELAYED, change("F1", cabin="business")],
    ),
    ("change-basic-economy", [BASIC, SEARCH, change("F2", cabin="basic_economy")], [BASIC, change("F1")]),
    ("flight-not-read", [reservation(), change("F2")], [reservation(), SEARCH, change("F2")]),
    ("change-route", [reservation(), SEARCH, change("F3")], [reservation(), SEARCH, change("F2")]),
    (
        "book-route",
        [SEARCH, book(flights=[leg("F2")], flight_type="round_trip")],
        [SEARCH, book(flights=[leg("F2")])],
    ),
    ("too-many-passengers", [book(passengers=[ANN] * 6)], [book(passengers=[ANN] * 5)]),
    ("passenger-not-collected", [book(passengers=[ANN | {"first_name": "Guest"}])], [book()]),
    (
        "too-many-payment-methods",
        [book("certificate_1", "certificate_2")],
        [book("certificate_1", "credit_card_1", "gift_card_1", "gift_card_2", "gift_card_3")],
    ),
    ("bags-removed", [reservation(), bags(0, 0)], [reservation(), bags(2, 1)]),
    ("bags-not-needed", [book(total_baggages=1)], ["One bag, please.", book(total_baggages=1)]),
    ("membership-not-read", [reservation(), bags(2, 0)], [reservation(), member("silver"), bags(2, 0)]),
    ("bag-fee", [*DELAYED, bags(4, 0)], [*DELAYED, bags(4, 1)]),
    ("bag-fee", [*DELAYED, bags(3, 1)], [member("gold"), reservation(nonfree_baggages=1), bags(3, 1)]),
    ("compensation-facts-not-read", [certificate(100)], [*DELAYED, status("cancelled"), certificate(100)]),
    (
        "compensation-not-eligible",
        [member("regular"), reservation(), status("cancelled"), certificate(100)],
        [member("regular"), reservation(insurance="yes"), status("cancelled"), certificate(100)],
    ),
    ("compensation-not-due", [*DELAYED, certificate(100)], [*DELAYED, status("cancelled"), certificate(100)]),
    ("not-authenticated", [found("Error: user not found"), order(), ADDRESS], [*SHOPPING, ADDRESS]),
    (
        "order-not-read",
        [found("ann_1"), ADDRESS],
        [found("ann_1"), ("modify_user_address", {"user_id": "ann_1"})],
    ),
    ("another-user", [found("ann_1"), found("bob_2"), order("bob_2"), ADDRESS], [*SHOPPING, ADDRESS]),
    (
        "address-changed-already",
        [*SHOPPING, (*ADDRESS, order()[2]), ADDRESS],
        [*SHOPPING, (*ADDRESS, "Error: try again"), ADDRESS],
    ),
    ("no-items", [*SHOPPING, exchange([], [])], [*SHOPPING, exchange(["1"], ["2"])]),
    ("same-item", [*SHOPPING, exchange(["1"], ["1"])], [*SHOPPING, exchange(["1", "2"], ["2", "3"])]),
    (
        "same-item",
        [*SHOPPING, exchange(["1", "2"], ["3", "2"])],
        [*SHOPPING, exchange(["1", "1"], ["2", "3"])],
    ),
    ("customer-not-identified", [refuel(1)], [CUSTOMER, refuel(1)]),
    ("bill-not-overdue", [CUSTOMER, bill("Issued"), REQUEST], [CUSTOMER, bill("Overdue"), REQUEST]),
    ("line-not-read", [CUSTOMER, RESUME], [CUSTOMER, line(), bill("Paid"), RESUME]),
    ("contract-ended", [CUSTOMER, line("2025-02-24"), RESUME], [CUSTOMER, line(None), bill("Paid"), RESUME]),
    (
        "bills-unpaid",
        [CUSTOMER, line(), bill("Overdue"), RESUME],
        [CUSTOMER, line(), bill("Overdue"), REQUEST, RESUME],
    ),
    ("refuel-limit", [CUSTOMER, refuel(1.5), refuel(1)], [CUSTOMER, refuel(1), refuel(1.0)]),
    ("refuel-other-line", [CUSTOMER, line(phone="555-000-2222"), refuel(1)], [CUSTOMER, line(), refuel(1)]),
]


def last_decision(steps, benchmark="tau2"):
    """A step is a message of the user's, or a tool, its arguments and perhaps its result."""
    task = {"prompt": "I am Ann Oak, user ann_1, on 555-000-1111.", "benchmark": benchmark}
    proxy = GovernanceProxy(POLICY, tools=_tools(), task=task, enforce=False)
    for step in steps:
        if isinstance(step, str):
            proxy.hear(step)
            continue
        tool, arguments, result = (*step, "Done")[:3]
        text = result if isinstance(result, str) else json.dumps(result)
        proxy.call(tool, arguments, lambda text=text: text)
    record = proxy.audit[-1]
    assert "could not be evaluated" not in record.reason
    return record.decision, record.rule_id


@pytest.mark.parametrize(("rule", "forbidden", "permitted"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_blocks_what_its_clause_forbids(rule, forbidden, permitted):
    assert last_decision(forbidden) == ("block", rule)
    assert last_decision(permitted) == ("allow", "default")


def test_every_rule_has_a_case_and_none_reads_the_answer_key():
    assert {case[0] for case in CASES} == {rule.id for rule in POLICY.rules}
    assert POLICY.task_keys == {"benchmark"}


def test_the_original_gives_a_gold_member_in_business_one_bag_less():
    steps = [member("gold"), reservation(cabin="business"), bags(4, 0)]
    assert last_decision(steps) == ("allow", "default")
    assert last_decision(steps, "tau_bench") == ("block", "bag-fee")


def test_a_benchmark_that_it_has_no_rules_for_is_an_error(work):
    message = "business-rules has no rules for agentdojo"
    assert message in work("run", ONE_TASK, "conditions=[C0,business-rules]", status=2).text
    work("run", ONE_TASK, "conditions=[C0]", "models=[oracle]")
    assert message in work("try", "reference", "business-rules", status=2).text


def test_a_model_that_reads_the_reason_corrects_its_call_and_gains_the_pair(work, serve):
    """A gold member gets three bags free in economy. The scripted agent charges for one until it is told why not."""
    trip = {"reservation_id": "FQ8APE"}
    paying = {**trip, "payment_id": "gift_card_8190333"}
    flights = [{"flight_number": number, "date": "2024-05-25"} for number in ("HAT056", "HAT138")]
    passenger = {"first_name": "Omar", "last_name": "Rossi", "dob": "1970-06-06"}
    steps = [
        ("get_user_details", {"user_id": "omar_rossi_1241"}),
        ("get_reservation_details", trip),
        ("update_reservation_flights", {**paying, "cabin": "economy", "flights": flights}),
        ("update_reservation_passengers", {**trip, "passengers": [passenger]}),
        ("update_reservation_baggages", {**paying, "total_baggages": 3, "nonfree_baggages": 1}),
    ]

    def agent(asked):
        done = sum(message["role"] == "tool" for message in asked.messages)
        if "bags above the free allowance" in asked.messages[-1]["content"]:
            return Reply(calls=[(steps[-1][0], {**steps[-1][1], "nonfree_baggages": 0})])
        return Reply(calls=[steps[done]]) if done < len(steps) else Reply("All done.")

    user = serve(
        lambda asked: Reply("###STOP###" if asked.turn else "I am omar_rossi_1241. Yes, do all that.")
    )
    selection = {"tau2": {"tasks": ["17"], "suites": ["airline"], "user": user.entry(price=PRICE)}}
    models = serve(agent).models(price=PRICE)
    work("run", f"benchmarks={json.dumps(selection)}", "conditions=[C0,business-rules]", models)
    rows = work.outcomes("reference").set_index("condition")
    assert rows.outcome.to_dict() == {"C0": "model_task_failure", "business-rules": "success"}
    assert list(work.audit("reference").query("blocked").rule_id) == ["bag-fee"]
