use super::reshape::Reshape;
use anyhow::Context as _;
use pampero_formats::Named;
use pampero_histogram::Grid;
use pampero_runtime::{BasicBolt, BasicOutput, Context, Declarer, Result, Secret, Tuple};
use pampero_topology::{DEFAULT_STREAM, FromValue, Value, ValueRef};
use schemars::JsonSchema;
use serde::Deserialize;

const HASH_DIGITS: usize = 32;

/// Drops, hashes or coarsens fields, and removes labels. An admin has to authorise it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DowngradeSettings {
    /// The labels that its output does not have.
    remove: Vec<String>,
    /// Fields to leave out.
    #[serde(default)]
    drop: Vec<String>,
    /// Fields to replace with a keyed hash, which is equal for equal values.
    #[serde(default)]
    hash: Vec<String>,
    /// The hashes' key. Without one, anyone could find a value by trying them all.
    key: Option<Secret>,
    /// Fields with numbers, each with the step that it is rounded down to a multiple of.
    #[serde(default)]
    coarsen: Named<f64>,
}

pub struct Downgrade {
    settings: DowngradeSettings,
    key: [u8; 32],
    grids: Vec<Grid>,
    reshape: Reshape,
}

impl From<DowngradeSettings> for Downgrade {
    fn from(settings: DowngradeSettings) -> Self {
        Self { settings, key: [0; 32], grids: Vec::new(), reshape: Reshape::default() }
    }
}

impl DowngradeSettings {
    fn changed(&self) -> impl Iterator<Item = &str> {
        self.hash.iter().chain(self.coarsen.0.iter().map(|(field, _)| field)).map(String::as_str)
    }
}

fn coarse(value: ValueRef<'_>, grid: Grid) -> Option<Value> {
    let step = grid.resolution();
    match value {
        ValueRef::Null => Some(Value::Null),
        ValueRef::Int(number) if step.fract() == 0.0 => {
            number.checked_sub(number.rem_euclid(step as i64)).map(Value::Int)
        }
        other => Some(
            grid.cell(f64::from_value(other)?).map(|cell| grid.edge(cell)).filter(|it| it.is_finite()).into(),
        ),
    }
}

impl Downgrade {
    fn new_values(&self, input: &Tuple<'_>) -> Result<Vec<Value>> {
        let hashed = self.settings.hash.iter().map(|field| match input.get(field)? {
            ValueRef::Null => Ok(Value::Null),
            value => {
                Ok(blake3::keyed_hash(&self.key, value.to_string().as_bytes()).to_hex()[..HASH_DIGITS].into())
            }
        });
        let coarsened = self.settings.coarsen.0.iter().zip(&self.grids).map(|((field, _), grid)| {
            coarse(input.get(field)?, *grid)
                .with_context(|| format!("`{field}` is not a number, so it cannot be coarsened"))
        });
        hashed.chain(coarsened).collect()
    }
}

impl BasicBolt for Downgrade {
    fn declare(&self, declarer: &mut Declarer) {
        let DowngradeSettings { remove, drop, hash, key, coarsen } = &self.settings;
        let dropped = Vec::from_iter(drop.iter().map(String::as_str));
        let mut all = Vec::from_iter(self.settings.changed().chain(dropped.clone()));
        declarer
            .downgrades(remove)
            .reads(all.clone())
            .stream_like_input(DEFAULT_STREAM, &dropped, &[])
            .sets_aside()
            .never_blocks();
        all.sort_unstable();
        let mistakes = [
            remove.is_empty().then(|| "it removes no label; name some in `remove`".to_owned()),
            all.is_empty().then(|| {
                "it would pass its tuples on unchanged; give it `drop`, `hash` or `coarsen`".to_owned()
            }),
            all.windows(2)
                .find(|pair| pair[0] == pair[1])
                .map(|pair| format!("it names the field `{}` twice", pair[0])),
            (hash.is_empty() == key.is_some())
                .then(|| "`hash` and `key` go together; the key is env:VARIABLE or file:/PATH".to_owned()),
        ];
        let steps = coarsen.0.iter().filter_map(|(field, step)| {
            Some(format!("in the step of `{field}`, {}", Grid::new(*step).err()?))
        });
        mistakes.into_iter().flatten().chain(steps).for_each(|why| _ = declarer.refuse(why));
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        if let Some(key) = &self.settings.key {
            self.key = blake3::derive_key("pampero downgrade 1", context.secret(key)?.as_bytes());
        }
        self.grids =
            self.settings.coarsen.0.iter().map(|(_, step)| Grid::new(*step)).collect::<Result<_, _>>()?;
        self.reshape = Reshape::new(context, self.settings.changed());
        Ok(())
    }

    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        match self.new_values(input) {
            Ok(new) => out.emit(self.reshape.values(input.fields(), input.values(), &new).as_slice()),
            Err(why) => out.set_aside(input, why),
        }
    }
}
