//! Emits some of the input's values with some new ones.

use pampero_runtime::Context;
use pampero_topology::{DEFAULT_STREAM, MaybeOwned, Row, Value, ValueRef};
use smallvec::SmallVec;

#[derive(Default)]
pub struct Reshape {
    /// Each field of the output, and which of the new values it is, if it is one.
    fields: Vec<(String, Option<usize>)>,
    /// Where the others are in the input, and that input's fields by their address.
    positions: Vec<usize>,
    bound_to: usize,
}

impl Reshape {
    pub fn new<'a>(context: &Context, new: impl IntoIterator<Item = &'a str>) -> Self {
        let (new, output) = (Vec::from_iter(new), context.fields(DEFAULT_STREAM).unwrap_or_default());
        let fields = output.iter().map(|field| (field.clone(), new.iter().position(|name| name == field)));
        Self { fields: fields.collect(), ..Self::default() }
    }

    #[inline]
    pub fn values<'a>(
        &mut self,
        input: &[String],
        row: Row<'a>,
        new: &'a [Value],
    ) -> SmallVec<[MaybeOwned<'a>; 12]> {
        if std::mem::replace(&mut self.bound_to, input.as_ptr().addr()) != self.bound_to {
            let position = |(name, _): &(String, _)| input.iter().position(|field| field == name);
            self.positions = self.fields.iter().map(|field| position(field).unwrap_or(usize::MAX)).collect();
        }
        // Fields mostly keep their order, so the row is read once.
        let (mut rest, mut next, mut values) = (row.clone(), 0, SmallVec::new());
        for ((_, own), &at) in self.fields.iter().zip(&self.positions) {
            if let Some(own) = own {
                values.push(MaybeOwned::Owned(&new[*own]));
                continue;
            } else if at < next {
                (rest, next) = (row.clone(), 0);
            }
            values.push(MaybeOwned::Borrowed(rest.nth(at - next).unwrap_or(ValueRef::Null)));
            next = at.saturating_add(1);
        }
        values
    }
}
