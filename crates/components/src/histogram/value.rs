//! A histogram as a tuple's value. Joins' state and users' files keep these, so the form has a version.

use anyhow::{Context as _, ensure};
use pampero_histogram::{Bucket, Grid, Histogram};
use pampero_runtime::{Result, Tuple};
use pampero_topology::{Entries, FromValue, Value, ValueRef};

const VERSION: u64 = 1;

pub fn write(histogram: &Histogram) -> Value {
    let bucket = |it: &Bucket| [it.first.into(), it.last.into(), it.numbers[0].into(), it.numbers[1].into()];
    map([
        ("version", VERSION.into()),
        ("algorithm", histogram.algorithm().name().into()),
        ("deviation", histogram.deviation().into()),
        ("resolution", histogram.grid().resolution().into()),
        ("readings", histogram.readings().into()),
        ("buckets", Value::List(histogram.buckets().iter().flat_map(bucket).collect())),
    ])
}

pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

pub fn in_field(input: &Tuple<'_>, field: &str) -> Result<Histogram> {
    read(input.get(field)?).with_context(|| format!("`{field}` is not a histogram"))
}

fn read(value: ValueRef<'_>) -> Result<Histogram> {
    let ValueRef::Map(entries) = value else { anyhow::bail!("it is {}", value.kind()) };
    let version: u64 = member(&entries, "version")?;
    ensure!(version == VERSION, "it has the format {version}, and this version of Pampero reads {VERSION}");
    let buckets = buckets(member(&entries, "buckets")?);
    Ok(Histogram::from_parts(
        member::<&str>(&entries, "algorithm")?.parse()?,
        member(&entries, "deviation")?,
        Grid::new(member(&entries, "resolution")?)?,
        member(&entries, "readings")?,
        buckets.context("`buckets` is not a list with two cells and two numbers for each")?,
    )?)
}

fn member<'a, T: FromValue<'a>>(entries: &Entries<'a>, name: &str) -> Result<T> {
    let found = entries.clone().find(|(key, _)| *key == name).and_then(|(_, value)| T::from_value(value));
    found.with_context(|| format!("it needs {} in `{name}`", T::EXPECTED))
}

fn buckets(value: ValueRef<'_>) -> Option<Vec<Bucket>> {
    let (ValueRef::List(mut row), mut buckets) = (value, Vec::new()) else { return None };
    while let Some(first) = row.next() {
        let (first, last) = (i64::from_value(first)?, row.read_next()?);
        buckets.push(Bucket { first, last, numbers: [row.read_next()?, row.read_next()?] });
    }
    Some(buckets)
}
