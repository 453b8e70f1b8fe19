use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Add,
    Subtract,
}

/// Counts that add up over tasks, and whose difference is what happened between two readings. They
/// come from workers, so nothing overflows.
pub trait Tally: Default + Clone {
    fn apply(&mut self, other: &Self, op: Op);

    fn add(&mut self, other: &Self) {
        self.apply(other, Op::Add);
    }

    fn since(&self, earlier: &Self) -> Self {
        let mut difference = self.clone();
        difference.apply(earlier, Op::Subtract);
        difference
    }

    fn sum<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self
    where
        Self: 'a,
    {
        let mut sum = Self::default();
        all.into_iter().for_each(|one| sum.add(one));
        sum
    }
}

impl Tally for u64 {
    fn apply(&mut self, other: &Self, op: Op) {
        *self = if op == Op::Add { self.saturating_add(*other) } else { self.saturating_sub(*other) };
    }
}

impl Tally for f64 {
    fn apply(&mut self, other: &Self, op: Op) {
        *self = if op == Op::Add { *self + other } else { *self - other }.clamp(f64::MIN, f64::MAX);
    }
}

impl<T: Tally> Tally for Vec<T> {
    fn apply(&mut self, other: &Self, op: Op) {
        self.resize_with(self.len().max(other.len()), T::default);
        self.iter_mut().zip(other).for_each(|(ours, theirs)| ours.apply(theirs, op));
    }
}

impl<K: Ord + Clone, T: Tally> Tally for BTreeMap<K, T> {
    fn apply(&mut self, other: &Self, op: Op) {
        other.iter().for_each(|(key, theirs)| self.entry(key.clone()).or_default().apply(theirs, op));
    }
}

/// Declares a struct that is a [`Tally`] of its fields.
macro_rules! tally {
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)+
        }

        impl Tally for $name {
            fn apply(&mut self, other: &Self, op: Op) {
                $(self.$field.apply(&other.$field, op);)+
            }
        }
    };
}

pub(super) use tally;
