#![allow(clippy::unwrap_used)]

use pampero_formats::{Encoder, Format, Parsing};
use pampero_topology::{OwnedRow, Value, values};
use serde_json::json;

fn file(settings: serde_json::Value, text: &str) -> Result<serde_json::Value, String> {
    let records = serde_json::from_value::<Parsing>(settings).unwrap().for_files()?.decode_file(text)?;
    Ok(records
        .into_iter()
        .map(|record| record.map_or_else(|why| json!(why), |values| json!(values)))
        .collect())
}

fn cell(settings: serde_json::Value, text: &str) -> Result<Value, String> {
    let decoder = serde_json::from_value::<Parsing>(settings).unwrap().for_messages()?;
    decoder.decode(text).map(|values| values.unwrap().remove(0))
}

#[test]
fn the_usual_spellings_of_a_time_are_the_same_time() {
    let spellings = [
        "2026-01-31T13:05:00Z",
        "2026-01-31 13:05",
        "2026-01-31T14:05:00+0100",
        "2026-01-31 08:05:00.000 -05:00",
        "2026/01/31 13:05:00",
        "31/01/2026 13:05",
        "1/31/26 1:05 PM",
        "31.01.2026, 13:05",
        "31 Jan 2026 13:05 UTC",
        "31-JAN-2026 13:05:00",
        "January 31st, 2026 1:05pm",
        "Sat, 31 Jan 2026 13:05:00 GMT",
        "31/Jan/2026:14:05:00 +0100",
        "1769864700",
        "202601311305",
        "20260131130500",
        "Sat Jan 31 13:05:00 2026",
        "1769864700.0",
        "1769864700000",
        "1769864700000000000",
    ];
    for text in spellings {
        assert_eq!(
            cell(json!({"format": "text", "fields": {"t": "time"}}), text),
            Ok(1_769_864_700_000i64.into()),
            "{text}"
        );
    }
    let with =
        |field, zone, text| cell(json!({"format": "text", "fields": {"t": field}, "zone": zone}), text);
    assert_eq!(
        with(json!("time"), "Europe/Paris", "2026-07-01 02:00"),
        with(json!("time"), "UTC", "2026-07-01")
    );
    assert_eq!(with(json!({"format": "excel"}), "+01:00", "25569.5"), Ok((11 * 3_600_000).into()));
    assert_eq!(with(json!({"format": "%Y%m%d"}), "UTC", "19700102"), Ok(86_400_000.into()));
    for (text, why) in [
        ("01/02/2026", "`dates: day-first`"),
        ("45000.5", "`excel`"),
        ("2026-02-30", "not a time"),
        ("26-01-31", "not a time"),
        ("2026-01-31 25:00", "not a time"),
    ] {
        assert!(with(json!("time"), "UTC", text).unwrap_err().contains(why), "{text}");
    }
}

#[test]
fn a_file_shows_whether_the_day_is_first_or_is_refused() {
    let settings = json!({"fields": {"t": {"type": "time", "from": ["date", "time"]}}});
    let days = |text| file(settings.clone(), text);
    assert_eq!(
        days("Date;Time\n02/01/1970;00:00\n13/01/1970;00:00"),
        Ok(json!([[86_400_000], [12 * 86_400_000]]))
    );
    assert_eq!(
        days("Date;Time\n01/02/1970;00:00\n01/13/1970;00:00"),
        Ok(json!([[86_400_000], [12 * 86_400_000]]))
    );
    assert!(
        days("Date;Time\n01/02/1970;00:00")
            .unwrap_err()
            .starts_with("line 2: `01/02/1970 00:00` in `t` may have the day")
    );
}

#[test]
fn a_column_is_numbers_unless_it_has_codes_or_mostly_text() {
    let column = |cells: &[&str]| {
        let records = file(
            json!({"fields": ["v"]}),
            &format!("k;v\n{}", String::from_iter(cells.iter().map(|it| format!("k;{it}\n")))),
        );
        json!(Vec::from_iter(records.unwrap().as_array().unwrap().iter().map(|it| it[0].clone())))
    };
    assert_eq!(
        column(&["1", "-2.5", "1e+3", "1.234", "1,234.5", "oops", ""]),
        json!([1, -2.5, 1000.0, 1.234, 1234.5, "oops", null])
    );
    assert_eq!(
        column(&["0,5", "1,234", "1.234", "1\u{a0}234,5", "\u{2212}2"]),
        json!([0.5, 1.234, 1234, 1234.5, -2])
    );
    assert_eq!(column(&["TRUE", "false"]), json!([true, false]));
    for text in [
        &["12", "007"][..],
        &["a", "b", "3"],
        &["192.168.100.200"],
        &["+4917012345"],
        &["123456789012345678901234"],
        &["NaN", "inf"],
        &["1E5", "12"],
    ] {
        assert_eq!(column(text), json!(text));
    }
}

#[test]
fn the_header_is_found_below_titles_and_details() {
    let tops = [
        "",
        "Report\n",
        "Report,\n\n",
        "sep=,\n",
        "Exported January 31, 2026\n",
        "Site:,Berlin\n",
        "Exported,2026-01-31\nBy,plant\n\n",
        "# a, b, c, d\n",
        "\n\n",
    ];
    for top in tops {
        let text = format!("{top}name,kg\nana,1\nname,kg\nbo,2\ncy,3\n");
        let expected =
            json!([[{"name": "ana", "kg": 1}], [{"name": "bo", "kg": 2}], [{"name": "cy", "kg": 3}]]);
        assert_eq!(file(json!({}), &text), Ok(expected), "{top}");
    }
    assert_eq!(
        file(json!({}), "name,town\nana,\n\nbo,Rome"),
        Ok(json!([[{"name": "ana", "town": null}], [{"name": "bo", "town": "Rome"}]]))
    );
    assert_eq!(file(json!({}), ",a,a\n0,1,2"), Ok(json!([[{"column_1": 0, "a": 1, "a_2": 2}]])));
    assert_eq!(file(json!({}), "a,,c\nx,y,z"), Ok(json!([[{"a": "x", "column_2": "y", "c": "z"}]])));
    assert_eq!(
        file(json!({}), "land,2025,2026\nPeru,x,y"),
        Ok(json!([[{"land": "Peru", "2025": "x", "2026": "y"}]]))
    );
    assert_eq!(file(json!({}), "kg\n1,5\n2,25"), Ok(json!([[{"kg": 1.5}], [{"kg": 2.25}]])));
    assert_eq!(file(json!({"fields": ["device_id"]}), " Device ID |x\n5|6"), Ok(json!([[5]])));
    assert_eq!(file(json!({"columns": ["a", "b"]}), "1\t2"), Ok(json!([[1, 2]])));
}

#[test]
fn a_table_that_could_be_read_two_ways_is_refused() {
    let cases = [
        (json!({}), "a;b\nx;1.234\ny;999", "`decimal: comma`"),
        (json!({"fields": {"b": "int"}}), "a,b\nx,25.000", "`decimal: comma`"),
        (json!({}), "2026-01-31,oven,21.5\n2026-02-01,oven,22.5", "line 1 looks like values"),
    ];
    cases
        .into_iter()
        .for_each(|(settings, text, why)| assert!(file(settings, text).unwrap_err().contains(why), "{text}"));
    assert_eq!(file(json!({"fields": ["price"]}), "tags,price\n\"1,2\",1.234"), Ok(json!([[1.234]])));
    assert_eq!(
        file(json!({}), "Sales, Q1\na,b,c\n1,2,3\n4,5,6").unwrap()[0],
        json!([{"a": 1, "b": 2, "c": 3}])
    );
}

#[test]
fn json_members_are_found_by_path_and_take_their_types() {
    let settings = json!({"missing": ["N/A"], "fields": {"id": "string", "v": {"from": ["m.v"], "type": "float"}, "ok": "bool", "raw": "auto"}});
    let text = "{\"ID\": 7, \"m\": {\"v\": \"2,5\"}, \"ok\": 1, \"raw\": \"007\"}\n{\"m\": {\"v\": \"n/a\"}}\n{\"m\": {\"v\": []}}\n[1]\n{\"id\"";
    let errors = [
        "`[]` in `v` is not a number",
        "it is JSON, but not an object",
        "it is not JSON: EOF while parsing an object at column 5",
    ];
    assert_eq!(
        file(settings, text),
        Ok(json!([["7", 2.5, true, "007"], [null, null, null, null], errors[0], errors[1], errors[2]]))
    );
}

#[test]
fn a_log_line_has_typed_fields() {
    let text = "h - - [01/Jan/1970:01:00:01 +0100] \"GET /a b HTTP/1.0\" 200 - \"-\" \"x \\\"y\\\"\"\nh - 007 [01/Jan/1970:00:00:02 +0000] \"\\x16\" 400 5\nh 200";
    let expected = json!([
        ["h", null, 1000, "GET", "/a b", "HTTP/1.0", 200, null],
        ["h", "007", 2000, null, null, null, 400, 5],
        "it is not in the Common Log Format"
    ]);
    assert_eq!(file(json!({"format": "clf"}), text), Ok(expected));
    assert_eq!(cell(json!({"pattern": "took (?<ms>\\d+)"}), "it took 12 ms"), Ok(12.into()));
}

#[test]
fn any_text_comes_back_from_a_table_and_no_input_panics() {
    let (mut rng, fields) = (fastrand::Rng::with_seed(3), ["a".to_owned(), "b".to_owned()]);
    let pieces = ["\"", ",", ";", "\t", "\n", " ", "é", "1", "0", ".", "/", "e", "x", "{", "sep=", ":"];
    let mut text = |most| String::from_iter((0..rng.usize(..most)).map(|_| *rng.choice(&pieces).unwrap()));
    for _ in 0..2000 {
        let (written, encoder) = (
            values![format!("x{}", text(6)), format!("x{}", text(6))],
            Encoder { format: Format::Csv, field: None },
        );
        let mut table = encoder.header(&fields);
        encoder.encode(&fields, OwnedRow::of(&written).row(), &mut table).unwrap();
        let read = file(
            json!({"delimiter": ",", "fields": {"a": "string", "b": "string"}}),
            std::str::from_utf8(&table).unwrap(),
        );
        assert_eq!(read, Ok(json!([written])));
        file(json!({}), &text(30)).ok();
        cell(json!({"format": "text", "fields": {"t": "time"}}), &format!("1{}", text(12))).ok();
    }
}
