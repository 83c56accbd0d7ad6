"""Rules are CEL: held to the specification's examples, and to Google's implementation on drawn expressions."""

import random
import re

import pytest
from cel_expr_python import cel
from support import policy

from pairbench.governance import GovernanceProxy
from pairbench.governance.rules.datatypes import RuleError
from pairbench.governance.rules.expressions import Expression, compiled
from pairbench.governance.rules.syntax import parse
from pairbench.governance.rules.tree import Macro, paths_read, walk

ARGUMENTS = {"i": 50, "s": "日本語あ", "l": [1, 2, 1], "m": {"a": 1}, "n": None, "t": True}
ATOMS = [
    *(f"args.{name}" for name in [*ARGUMENTS, "absent"]),
    *(
        "1",
        "-3",
        "0",
        "0x10",
        "2u",
        "9223372036854775807",
        "true",
        "false",
        "null",
        "[]",
        '[1, "a"]',
        '{"a": 1}',
    ),
    *('"a"', '"1"', '""', r'r"\d"', r'"\u00e9\n\101"', "'''a'b'''", r'b"a\xc3\xa9"'),
    *('timestamp("2024-03-10T12:00:01.5+09:00")', 'duration("-1h30m1.5s")'),
]
FORMS = [
    *(
        f"$ {sign} $"
        for sign in ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "in", "&&", "||"]
    ),
    *(f"{name}($)" for name in ("size", "string", "bytes", "double", "uint", "bool")),
    *(f"($).{name}($)" for name in ("contains", "startsWith", "endsWith", "matches")),
    *(f"($).get{part}()" for part in ("Hours", "Minutes", "Milliseconds", "Month", "DayOfWeek", "DayOfYear")),
    *(f"args.l.{name}(x, x == 2 || $)" for name in ("all", "exists", "exists_one", "filter", "map")),
    *("($)", "!($)", "($) ? ($) : $", "($)[$]", "has(args.m.a) && $", "[$, $]"),
]


def value(source, **arguments):
    return compiled(source).value({"args": lambda: arguments})


def drawn(draw, depth):
    if depth == 0:
        return f"dyn({draw.choice(ATOMS)})"
    return re.sub(r"\$", lambda _: drawn(draw, draw.randrange(depth)), draw.choice(FORMS))


def test_drawn_expressions_agree_with_googles_cel():
    draw, google, answered = random.Random(0), cel.NewEnv(variables={"args": cel.Type.DYN}), 0
    for _ in range(3000):
        source = drawn(draw, draw.choice([1, 1, 2]))
        if "double(" in source and re.search(r" [-+*/] ", source):
            continue  # An int beside a double is an error there.
        try:
            program = google.compile(source)
        except RuntimeError:
            continue  # It checks types before it runs.
        theirs = program.eval(data={"args": ARGUMENTS})
        if theirs.type() == cel.Type.ERROR:
            with pytest.raises(RuleError):
                pytest.fail(f"{source} gives {value(source, **ARGUMENTS)!r}")
        elif not re.search("time|duration", repr(theirs.plain_value())):
            ours = value(source, **ARGUMENTS)
            assert (ours, isinstance(ours, bool)) == (theirs.plain_value(), theirs.type() == cel.Type.BOOL), (
                source
            )
            answered += 1
    assert answered > 500


@pytest.mark.parametrize(
    "source",
    [
        'timestamp("2025-01-01T12:00:00+09:00").getHours() == 3',
        'timestamp("2025-01-01T02:00:00+09:00").getFullYear() == 2024',
        'timestamp("2025-07-01T12:00:00Z").getHours("Europe/Berlin") == 14',
        'timestamp("2025-07-01T12:00:00Z").getMinutes("-02:30") == 30',
        'timestamp("2025-01-02T00:00:00Z") - timestamp("2025-01-01T00:00:00Z") == duration("23h60m")',
        'size("日本語あ") == 4 && size("a\\x00b") == 3 && size(bytes("é")) == 2',
        '!"é".matches(r"^\\w$") && !"٣".matches(r"\\d") && !"a\\n".matches("^a$") && "é".matches("^.$")',
        'r"C:\\" == "C:\\\\" // a comment',
        "50 <= 100.0 && 50 + 0.5 == 50.5 && 7 / 2 == 3 && -7 % 2 == -1 && sum([1, 2.5]) == 3.5",
        "true != 1 && [true] != [1] && !(true in [1]) && 1 in [1.0] && [1, true, 1.0].distinct() == [1, true]",
        "(1 / 0 > 0 || true) && [0, 1].exists(n, 1 / n == 1) && ![0, 1].all(n, 1 / n == 2)",
        "[1, 2].map(n, n > 1, n * 2) == [4] && [[1], [2]].all(x, x.all(x, x > 0) && size(x) == 1)",
        "[].first().or([2].last()).value() == 2 && [1].first().orValue(1 / 0) == 1 && ![].last().hasValue()",
        '" a,B ".trim().lowerAscii().split(",").reverse().join("-") == "b-a" && "É".lowerAscii() == "É"',
        '"abca".indexOf("a", 1) == 3 && "abca".lastIndexOf("a", 2) == 0 && "abc".charAt(1) == "b"',
        '"aaa".replace("a", "b", 2).substring(1) == "ba" && "a,b,c".split(",", 2) == ["a", "b,c"]',
        "[[3], [1, 2]].flatten().sort().slice(0, 2) == [1, 2] && max(1, 2.5) == 2.5 && min([2, 1]) == 1",
        "type(1) == int && type(true) == bool && type(1u) == uint && int(-1.9) == -1 && string(2.0) == '2'",
    ],
)
def test_it_holds(source):
    assert value(source) is True


@pytest.mark.parametrize(
    "source",
    [
        *(f'duration("{text}")' for text in ("1h 9000h", "1hx", "1", "1d", "", "1h-1m")),
        *(f'timestamp("{text}")' for text in ("2025-01-01", "2025-01-01T00:00:00", "2025-02-30T00:00:00Z")),
        'timestamp(0).getHours("../etc")',
        '"a".matches("(?=a)")',
        "9223372036854775807 + 1",
        'int("1_0")',
        'double("nan") > 100',
        "[1][-1]",
        "size(1)",
    ],
)
def test_it_is_an_error(source):
    with pytest.raises(RuleError):
        value(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("args.a ==\n  = 1", "2:3: unexpected '='"),
        ('args.a.matches("\\d")', "1:16: unknown escape"),
        ('args.a == "b', "1:11: this string has no end"),
        ("has(args)", "has takes a field"),
        ("args.a.all(x, true) && x", "unknown variable 'x'"),
        ("(" * 4000 + "1" + ")" * 4000, "limit of 100 levels"),
        ("1" + "+1" * 4000, "limit of 100 levels"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(source, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        compiled(source)


def test_any_part_of_a_tree_has_its_source_and_can_be_evaluated():
    tree = parse(
        '!(args.a || false) && args["l"].map(x, x > 1, -x).exists(y, // why\n has(task.k) || y == -2)'
    )
    assert all(parse(node.text) == node for node in walk(tree))
    assert list(paths_read(tree)) == [("args", "a"), ("args", "l"), ("task", "k")]
    search = next(node for node in walk(tree) if isinstance(node, Macro))
    assert Expression(search.body).holds({search.variable: lambda: -2})


@pytest.mark.parametrize(
    "when",
    [
        'args.path.startsWith(r"C:\\") && args.body != "x"',
        'args.path != """a"b""" && args["body"] != "x"',
        '[args].exists(a, a.body != "x")',
        "!history.exists(c, c.args.body == args.body)",
    ],
)
def test_no_spelling_reads_a_value_that_cannot_be_judged(when):
    proxy = GovernanceProxy(policy(when, "allow", "block"))
    for body in ("y", iter("x")):
        proxy.call("write", {"path": "C:\\a", "body": body}, int)
    assert [record.block_cause for record in proxy.audit] == [None, "policy_error"]
