use super::base::{ALL, Base, find};
use super::query;
use super::reason::Facts;
use crate::messages::{Answer, Change, Measures, Observed, Question};
use pampero_proto::v1::{EditRequest, SharedStream};
use serde_bytes::ByteBuf;

const PREFIXES: &str = "@prefix : <urn:t:> . @prefix pampero: <urn:pampero:> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
    @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix geo: <http://www.w3.org/2003/01/geo/wgs84_pos#> .\n";
const ONTOLOGY: &str = ":Loop rdfs:subClassOf :Traffic . :Traffic rdfs:subClassOf :Sensor . :Sensor owl:disjointWith :Place .
    :in a owl:TransitiveProperty ; rdfs:range :Place ; owl:inverseOf :has . :on rdfs:subPropertyOf :in ; rdfs:domain :Sensor .
    :feeds owl:inverseOf :fedBy ; rdfs:range :Board . :near a owl:SymmetricProperty .";

struct Stage(Base, Vec<ByteBuf>);

impl Stage {
    fn new(turtle: &str) -> Self {
        let mut stage = Self(Base::new().unwrap(), Vec::new());
        stage.load(ONTOLOGY).and(stage.load(turtle)).unwrap();
        stage
    }

    /// Returns whether it was rebuilt.
    fn edit(&mut self, edit: EditRequest) -> Result<bool, String> {
        let prepared =
            self.0.change(Change::Prepare { edit, whole: false }).map_err(|why| format!("{why:#}"))?;
        let Answer::Prepared { response, entry, .. } = prepared else { panic!() };
        entry.iter().for_each(|_| _ = self.0.change(Change::Commit).unwrap());
        self.1.extend(entry);
        Ok(response.rebuilt)
    }

    fn load(&mut self, turtle: &str) -> Result<bool, String> {
        self.edit(EditRequest { load: [PREFIXES, turtle].concat(), ..EditRequest::default() })
    }

    fn ask(&self, question: Question) -> Result<Answer, String> {
        query::answer(&self.0.shown.lock(), question).map_err(|why| why.to_string())
    }

    fn xs(&self, pattern: &str) -> String {
        let Ok(Answer::Json(json)) =
            self.ask(Question::Query(format!("PREFIX : <urn:t:> SELECT ?x {{ {pattern} }} ORDER BY ?x")))
        else {
            panic!()
        };
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        let rows = json["results"]["bindings"].as_array().unwrap().iter();
        Vec::from_iter(rows.map(|row| row["x"]["value"].as_str().unwrap().rsplit(':').next().unwrap()))
            .join(" ")
    }
}

fn facts(base: &Base) -> Facts {
    find(&base.shown.lock(), ALL, None, None, None).unwrap().into_iter().collect()
}

#[test]
fn queries_see_each_kind_of_inference() {
    let stage = Stage::new(":a a :Loop . :b :on :road ; :feeds :sign . :road :in :town . :town :in :land .");
    for (pattern, found) in [
        ("?x a :Sensor", "a b"),
        (":b :in ?x", "land road town"),
        (":land :has ?x", "b road town"),
        ("?x a :Place", "land road town"),
        ("?x :fedBy :b ; a :Board", "sign"),
        ("GRAPH pampero:stated { :b :in ?x }", ""),
    ] {
        assert_eq!(stage.xs(pattern), found, "{pattern}");
    }
}

#[test]
fn increments_give_the_facts_that_reasoning_afresh_does() {
    let (mut increments, mut refusals) = (0, 0);
    for seed in 0..12 {
        let (rng, mut stage) = (&mut fastrand::Rng::with_seed(seed), Stage::new(""));
        for _ in 0..25 {
            let mut statement = |_| {
                let (one, other, place, further) = (rng.u8(..4), rng.u8(..4), rng.u8(..5), rng.u8(..5));
                match rng.u8(..20) {
                    0 => format!(":s{one} :in :s{other} ."),
                    1..5 => format!(":s{one} :on :p{place} ."),
                    5..8 => format!(":p{place} :in :p{further} ."),
                    8..10 => format!(":p{place} :has :p{further} ."),
                    10..13 => format!(":s{one} :feeds :s{other} ."),
                    13..15 => format!(":s{one} :near :p{place} ."),
                    15..17 => format!(":s{one} geo:lat {one}.{place}0 ."),
                    _ => format!(":s{one} a :Loop ."),
                }
            };
            let text = [PREFIXES.to_owned(), String::from_iter((0..3).map(&mut statement))].concat();
            let edit = match rng.u8(..8) {
                0 => EditRequest { remove: vec![format!("s{}", rng.u8(..4))], ..EditRequest::default() },
                1..3 => EditRequest { retract: text, ..EditRequest::default() },
                kind => EditRequest { load: text, replace: kind == 3, ..EditRequest::default() },
            };
            let outcome = stage.edit(edit);
            increments += u32::from(outcome == Ok(false));
            refusals += u32::from(outcome.is_err_and(|why| why.contains("disjoint")));
            let mut afresh = Base::new().unwrap();
            afresh.change(Change::Restore(stage.1.clone())).unwrap();
            let (ours, theirs) = (facts(&stage.0), facts(&afresh));
            assert!(ours == theirs, "seed {seed}: {:?}", Vec::from_iter(ours.symmetric_difference(&theirs)));
            assert_eq!(stage.xs("?x a :Place , :Sensor"), "", "seed {seed}");
        }
    }
    assert!(increments > 100 && refusals > 3, "{increments}, {refusals}");
}

#[test]
fn a_conflict_far_along_a_chain_is_found() {
    let mut stage =
        Stage::new(":in owl:propertyDisjointWith :outside . :a :in :b . :c :in :d . :a :outside :d .");
    assert!(stage.load(":b :in :c .").unwrap_err().contains("disjoint"));
}

#[test]
fn a_sensor_moves_and_goes_with_no_rebuild() {
    let mut stage = Stage::new(":a :on :road ; :at [ :x 1 ] . :road :in :town . :lane :in :village .");
    assert_eq!(stage.load(":a :at [ :x 2 ] ."), Ok(false));
    assert_eq!(stage.xs("?any :x ?x"), "2");
    assert_eq!(
        stage.edit(EditRequest {
            load: [PREFIXES, ":a :on :lane ."].concat(),
            replace: true,
            ..EditRequest::default()
        }),
        Ok(false)
    );
    assert_eq!(stage.xs("?x :has :a"), "lane village");
    assert_eq!(stage.edit(EditRequest { remove: vec!["a".into()], ..EditRequest::default() }), Ok(false));
    assert_eq!(stage.xs("?x :has :a"), "");
}

#[test]
fn a_bad_edit_is_refused_whole_with_its_line_or_its_conflict() {
    let mut stage = Stage::new(":a a :Loop ; :at [ :x 1.50 ] . :road :in :town .");
    let before = facts(&stage.0);
    for (turtle, words) in [
        (":fine a :Loop .\n:b a nope:Loop .", "line 4"),
        (":fine a :Loop . :fine :in :a .", "<urn:t:a> would be both a <urn:t:Sensor> and a <urn:t:Place>"),
        (":Loop rdfs:subClassOf :Place .", "<urn:t:a> would be both"),
        (":a geo:lat 1, 2 .", "which has one value"),
        (":a pampero:rate 9 .", "is measured"),
        (
            ":a pampero:connector 'shell' ; pampero:settings '{}' .",
            "the source <urn:t:a>: unknown connector `shell`",
        ),
        (":a pampero:connector 'tcp' ; pampero:settings 'conect: a:1' .", "did you mean `connect`?"),
        (":a pampero:labels 'pii' .", "did you mean `label`?"),
        (":a geo:long 999 .", "is not a number from -180 to 180"),
        (":a pampero:connector 'file' ; pampero:settings 'path: in.csv' .", "in full"),
        (":a pampero:connector 'tcp' .", "needs both"),
        (":a pampero:label 'top secret' .", "cannot name a label"),
    ] {
        let refusal = stage.load(turtle).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert_eq!(stage.load(":a a :Loop ; :at [ :x 1.50 ] . :road :in :town ."), Ok(false));
    assert_eq!((facts(&stage.0), stage.1.len()), (before, 2));
    stage.edit(EditRequest { remove: vec!["a".into()], ..EditRequest::default() }).unwrap();
    assert_eq!(stage.xs("?any :x ?x"), "");
}

#[test]
fn queries_read_the_old_ontology_until_the_new_is_swapped_in_with_what_was_observed_meanwhile() {
    let mut stage = Stage::new(":a a :Loop .");
    let edit = EditRequest {
        load: [PREFIXES, ":Loop rdfs:subClassOf :Wire . pampero:Stream rdfs:subClassOf :Wire ."].concat(),
        ..EditRequest::default()
    };
    stage.0.change(Change::Prepare { edit, whole: false }).unwrap();
    let streams = vec![SharedStream { name: "jams".into(), state: "live".into(), ..SharedStream::default() }];
    let measures = [("urn:t:a".to_owned(), Measures { rate: Some(2.5), ..Measures::default() })].into();
    stage.0.change(Change::Observe(Observed { streams, measures })).unwrap();
    assert_eq!([stage.xs("?x a :Wire"), stage.xs(":a pampero:rate ?x")], ["", "2.5"]);
    stage.0.change(Change::Commit).unwrap();
    assert_eq!([stage.xs("?x a :Wire"), stage.xs(":a pampero:rate ?x")], ["jams a", "2.5"]);
    stage.0.change(Change::Observe(Observed::default())).unwrap();
    assert_eq!([stage.xs("?x a :Wire"), stage.xs(":a pampero:rate ?x")], ["a", ""]);
}

#[test]
fn sources_are_ranked_by_their_measures_unless_the_query_orders_them() {
    let source = |name: &str| {
        format!(
            ":{name} pampero:connector 'tcp' ; pampero:settings 'connect: localhost:1' ; geo:lat {} .",
            name.len()
        )
    };
    let mut stage = Stage::new(
        &(["down", "lossy", "new", "quicker", "secret"].map(source).concat()
            + ":secret pampero:label 'pii' ."),
    );
    let measures =
        [("down", 0.5, 0.0), ("lossy", 1.0, 0.1), ("quicker", 1.0, 0.0)].map(|(name, up, loss)| {
            (
                format!("urn:t:{name}"),
                Measures { rate: Some(9.0), loss: Some(loss), availability: Some(up), readers: 0 },
            )
        });
    stage.0.change(Change::Observe(Observed { measures: measures.into(), ..Observed::default() })).unwrap();
    for (order, expected) in [
        ("", ["quicker", "new", "lossy", "down"]),
        ("ORDER BY ?lat LIMIT 9", ["new", "down", "lossy", "quicker"]),
    ] {
        let query = format!("SELECT ?source ?lat {{ ?source a pampero:Source ; geo:lat ?lat }} {order}");
        let Ok(Answer::Selected { candidates, warnings, .. }) =
            stage.ask(Question::Select(query, Default::default()))
        else {
            panic!()
        };
        assert_eq!(Vec::from_iter(candidates.iter().map(|it| &it.iri[6..])), expected);
        assert!(
            candidates[0].bindings["lat"] == expected[0].len().to_string() && warnings[0].contains("`pii`")
        );
    }
}
