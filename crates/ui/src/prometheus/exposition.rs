//! Prometheus's text format. Its client libraries keep counts of their own, and these come ready-made.

use pampero_topology::readings::Distribution;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;

/// A metric's name, type and help.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Family(pub &'static str, pub &'static str, pub &'static str);

pub const fn counter(name: &'static str, help: &'static str) -> Family {
    Family(name, "counter", help)
}

pub const fn gauge(name: &'static str, help: &'static str) -> Family {
    Family(name, "gauge", help)
}

pub const fn histogram(name: &'static str, help: &'static str) -> Family {
    Family(name, "histogram", help)
}

#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn and(&self, name: &str, value: impl Display) -> Self {
        let value = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Self(format!("{}{}{name}=\"{value}\"", self.0, if self.0.is_empty() { "" } else { "," }))
    }
}

/// The samples of a family have to be together.
#[derive(Default)]
pub struct Exposition(BTreeMap<Family, String>);

impl Exposition {
    fn line(&mut self, family: Family, suffix: &str, Labels(labels): &Labels, value: impl Display) {
        let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
        *self.0.entry(family).or_default() += &format!("pampero_{}{suffix}{labels} {value}\n", family.0);
    }

    pub fn put(&mut self, family: Family, labels: &Labels, value: impl Display) {
        self.line(family, "", labels, value);
    }

    /// With a bucket for each of those powers of two.
    pub fn put_histogram(
        &mut self,
        family: Family,
        labels: &Labels,
        all: &Distribution,
        octaves: RangeInclusive<i32>,
    ) {
        for octave in octaves {
            self.line(
                family,
                "_bucket",
                &labels.and("le", 2f64.powi(octave)),
                all.count_up_to(octave).min(all.count),
            );
        }
        self.line(family, "_bucket", &labels.and("le", "+Inf"), all.count);
        self.line(family, "_sum", labels, all.sum);
        self.line(family, "_count", labels, all.count);
    }
}

impl Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(Family(name, kind, help), samples)| {
            write!(f, "# HELP pampero_{name} {help}\n# TYPE pampero_{name} {kind}\n{samples}")
        })
    }
}
