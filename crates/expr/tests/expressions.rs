#![allow(clippy::unwrap_used)]

use pampero_expr::{Condition, Expression};
use pampero_topology::{OwnedRow, Value, values};

const FIELDS: [&str; 8] = ["n", "x", "s", "none", "list", "map", "ts", "air temp"];

fn evaluate(source: &str) -> Result<Value, String> {
    let map = Value::Map(vec![("a".to_owned(), Value::Map(vec![("b c".to_owned(), 7.into())]))]);
    let row =
        OwnedRow::of(values![3, 1.5, "Añb", Value::Null, values![1, 2, 3], map, 1_769_850_000_123i64, -4]);
    Expression::try_from(source.to_owned())?.evaluate(&FIELDS.map(String::from), row.row())
}

#[test]
fn expressions_have_these_values() {
    let cases = [
        ("[n / 2, n / 2.0, n * x, n % 2, -n, 2u + n]", "[1,1.5,4.5,1,-3,5]"),
        (
            "[n == 3.0, n < x, none == null, s != null, n in list, 'a' in map, [n] == [3u]]",
            "[true,false,true,true,true,true,true]",
        ),
        ("[none > 1 || true, false && none > 1, none == null ? 0 : none]", "[true,false,0]"),
        (
            "[map.a['b c'], map.a.`b c`, has(map.a), has(map.z), list[n - 1], field('air temp')]",
            "[7,7,true,false,3,-4]",
        ),
        (
            "[size(s), s.substring(1, 2), s.indexOf('b'), s.upperAscii(), s.matches('^A.b$')]",
            r#"[3,"ñ",2,"AñB",true]"#,
        ),
        ("'a/b'.split('/').map(it, it + s).join('-')", r#""aAñb-bAñb""#),
        (
            "[list.filter(it, it > 1), list.map(n, n > 1, list.exists_one(m, m > n)), map.all(k, k == 'a')]",
            "[[2,3],[true,false],true]",
        ),
        (
            "[int('-7'), int(x), double(n), string(x), math.round(2.345, 1), math.least(list), math.abs(-x)]",
            r#"[-7,1,3.0,"1.5",2.3,1,1.5]"#,
        ),
        (
            "[ts == fromMillis(ts), ts > timestamp(0), toMillis(ts + duration('1s')) - ts, x > 1, x != 1.5, s == 'b']",
            "[true,true,1000,true,false,false]",
        ),
        ("{1: 'one', n: 'three'}[3]", r#""three""#),
        (
            "[ts.getHours(), ts.getHours('Asia/Tokyo'), ts.getDayOfWeek(), formatTime(ts, '%F %R', '-01:00')]",
            r#"[9,18,6,"2026-01-31 08:00"]"#,
        ),
        (
            "[fromMillis(ts) + duration('1h30m'), toMillis(timestamp('1970-01-01T00:00:01Z') - timestamp(0))]",
            r#"["2026-01-31T10:30:00.123Z",1000]"#,
        ),
    ];
    for (source, json) in cases {
        assert_eq!(
            OwnedRow::of([evaluate(source).unwrap()]).row().next().unwrap().to_string().trim_matches('"'),
            json.trim_matches('"'),
            "{source}"
        );
    }
}

#[test]
fn a_tuple_that_does_not_fit_gets_an_error_with_the_value() {
    let cases = [
        ("none > 1", "null cannot be compared with the int `1`"),
        ("s + n", "`+` does not take the string `Añb` and the int `3`"),
        ("1 / (n - 3)", "division by zero"),
        ("n * 9223372036854775807", "overflows"),
        ("map.z", "no key `z`"),
        ("list[n]", "a list of 3 has no item 3"),
        ("int(s)", "the string `Añb` is not an int"),
        ("timestamp(ts)", "use `fromMillis`"),
    ];
    cases.iter().for_each(|(source, why)| {
        assert!(evaluate(source).unwrap_err().contains(why), "{:?}", evaluate(source))
    });
}

#[test]
fn mistakes_are_found_without_a_tuple() {
    let (deep, long) = ("(".repeat(5000), "n + ".repeat(5000) + "1");
    let cases = [
        ("n = 3", "compare with `==`"),
        ("n > 1 and x < 2", "write `&&`"),
        ("s.startWith('a')", "did you mean `startsWith`?"),
        ("round(x) > 1", "did you mean `math.round`?"),
        ("s.contains()", "is given 1 values and takes 2"),
        ("s.matches('(')", "the pattern is wrong"),
        ("n > 1 + 'a'", "`+` does not take"),
        ("ts.getHours('Europe/Pariss') > 1", "is not a time zone"),
        ("formatTime(ts, '%Y %') == s", "the time format is wrong"),
        ("n + 1", "never true or false"),
        ("size(s) && true", "never true or false"),
        ("", "at character"),
        (&deep, "in the expression"),
        (&long, "in the expression"),
    ];
    for (source, why) in cases {
        let error = Condition::try_from(source.to_owned()).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
    assert_eq!(
        Expression::try_from("list.all(it, it > n) && map.a.b == n".to_owned()).unwrap().fields(),
        ["list", "n", "map"]
    );
}

/// Of a kind: 0 bool, 1 int, 2 double, 3 string, 4 list of ints.
fn random(rng: &mut fastrand::Rng, kind: usize, depth: u32) -> String {
    const LEAVES: [&[&str]; 5] = [
        &["true", "false"],
        &["n", "0", "2", "-1", "4611686018427387904"],
        &["x", "0.5", "-2.0"],
        &["s", "''", "'b'"],
        &["list", "[n]"],
    ];
    const FORMS: [&[&str]; 5] = [
        &[
            "@0 && @0",
            "@0 || @0",
            "!@0",
            "@1 < @1",
            "@2 >= @2",
            "@3 <= @3",
            "@1 == @1",
            "@4 != @4",
            "@1 in @4",
            "@3.contains(@3)",
            "@4.all(n, @0)",
            "@4.exists(n, @0)",
            "@4.exists_one(n, @0)",
        ],
        &["@1 + @1", "@1 - @1", "@1 * @1", "@1 / @1", "@1 % @1", "size(@4)", "@4[@1]", "@0 ? @1 : @1"],
        &["@2 + @2", "@2 * @2", "@2 - @2", "double(@1)"],
        &["@3 + @3", "string(@1)", "@0 ? @3 : @3"],
        &["@4 + @4", "[@1, @1]", "@4.filter(n, @0)", "@4.map(n, @1)"],
    ];
    if depth == 0 {
        return format!("({})", rng.choice(LEAVES[kind]).unwrap());
    }
    let mut parts = rng.choice(FORMS[kind]).unwrap().split('@');
    let start = parts.next().unwrap();
    let operand = |part: &str| {
        let depth = rng.u32(..depth);
        random(rng, part[..1].parse().unwrap(), depth) + &part[1..]
    };
    format!("({start}{})", String::from_iter(parts.map(operand)))
}

fn of_cel(value: cel::Value) -> Value {
    match value {
        cel::Value::Bool(flag) => flag.into(),
        cel::Value::Int(number) => number.into(),
        cel::Value::Float(number) => number.into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => Value::List(items.iter().cloned().map(of_cel).collect()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn random_expressions_agree_with_the_cel_crates_interpreter() {
    let work = || {
        let (mut rng, mut context, mut compared) = (fastrand::Rng::with_seed(7), cel::Context::default(), 0);
        context.add_variable_from_value("n", 3);
        context.add_variable_from_value("x", 1.5);
        context.add_variable_from_value("s", "Añb");
        context.add_variable_from_value("list", vec![1, 2, 3]);
        for case in 0..400 {
            let source = random(&mut rng, case % 5, 4);
            let theirs = cel::Env::stdlib().compile(&source).unwrap().execute(&context).map(of_cel).ok();
            // A constant part that fails is refused here, even where it would not be reached.
            if Expression::try_from(source.clone()).is_ok() {
                assert_eq!(evaluate(&source).ok(), theirs, "{source}");
                compared += 1;
            }
        }
        assert!(compared > 300);
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(work).unwrap().join().unwrap();
}
