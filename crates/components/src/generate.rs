use crate::pace::{self, Pace};
use pampero_expr::Expression;
use pampero_formats::Named;
use pampero_runtime::{Context, Declarer, Next, Positions, Result, Spout, SpoutOutput};
use pampero_topology::status::unix_ms;
use pampero_topology::{InvalidInput, ValueRef, unknown};
use schemars::JsonSchema;
use serde::Deserialize;

const VARIABLES: [&str; 3] = ["n", "now", "random"];

/// Makes up tuples, to try a topology with.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GenerateSettings {
    /// Fields and their values. An expression can use `n`, which counts from 0, `now` in milliseconds, and
    /// `random`, which is from 0 to 1, differs from field to field, and is the same in every run.
    fields: Named<Expression>,
    /// Tuples a second; 0 for no limit.
    #[serde(default = "one_a_second", deserialize_with = "pace::rate")]
    rate: f64,
    /// How many to emit. Without it there is no end.
    count: Option<u64>,
}

fn one_a_second() -> f64 {
    1.0
}

pub fn unit_interval(hash: u64) -> f64 {
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

pub struct Generate {
    settings: GenerateSettings,
    variables: Vec<String>,
    pace: Pace,
    next: u64,
}

impl From<GenerateSettings> for Generate {
    fn from(settings: GenerateSettings) -> Self {
        Self { settings, variables: VARIABLES.map(String::from).into(), pace: Pace::default(), next: 0 }
    }
}

impl Spout for Generate {
    fn declare(&self, declarer: &mut Declarer) {
        let fields = &self.settings.fields;
        declarer.fields(fields.names()).single_task("it counts in order").rewinds().never_blocks();
        for name in
            fields.0.iter().flat_map(|(_, it)| it.fields()).filter(|name| !self.variables.contains(name))
        {
            declarer.refuse(format!("{} (put quotes around text)", unknown("variable", name, VARIABLES)));
        }
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        (self.next, self.pace) = (context.position("n")?.unwrap_or(0), Pace::new(self.settings.rate, 1.0)?);
        context.set_pace(self.pace.rate());
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        positions.set("n", self.next)
    }

    fn activate(&mut self) -> Result<()> {
        self.pace.resume();
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.settings.count.is_some_and(|count| self.next >= count) {
            return Ok(Next::Done);
        } else if let Err(wait) = self.pace.take() {
            return Ok(Next::After(wait));
        }
        let (n, now) = (self.next as i64, unix_ms() as i64);
        let values = self.settings.fields.0.iter_mut().zip(0..).map(|((_, expression), seed)| {
            let random = unit_interval(xxhash_rust::xxh3::xxh3_64_with_seed(&n.to_le_bytes(), seed));
            let variables = [ValueRef::Int(n), ValueRef::Int(now), ValueRef::Float(random)];
            expression.evaluate_with(&self.variables, &variables).map_err(InvalidInput::new)
        });
        out.emit(values.collect::<Result<Vec<_>, _>>()?)?;
        self.next += 1;
        Ok(Next::More)
    }
}
