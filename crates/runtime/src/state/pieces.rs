use super::table::Table;
use super::{Deferred, StateValue, decode, defer, trace};
use crate::{KeyedState, Result};
use pampero_topology::{Scope, Shape};

/// Where a bolt lists its state, each piece under a name of its own. See [`Bolt::state`](crate::Bolt::state).
pub struct States<'a>(pub(crate) &'a mut dyn FnMut(&str, Piece<'_>));

pub(crate) enum Piece<'a> {
    Keyed(&'a mut dyn Table),
    Whole(Scope, &'a mut dyn Whole),
}

/// State that is saved in one piece.
pub(crate) trait Whole {
    fn shape(&self) -> Shape;
    fn save(&self) -> Deferred;
    /// The first takes the value's place, and later ones are merged into it.
    fn load(&mut self, bytes: &[u8], is_first: bool) -> Result<()>;
}

struct Merging<'a, T, F>(&'a mut T, F);

impl<T: StateValue, F: FnMut(&mut T, T)> Whole for Merging<'_, T, F> {
    fn shape(&self) -> Shape {
        trace::shape_of::<T>()
    }

    fn save(&self) -> Deferred {
        defer(self.0.clone())
    }

    fn load(&mut self, bytes: &[u8], is_first: bool) -> Result<()> {
        match is_first {
            true => *self.0 = decode(bytes)?,
            false => (self.1)(self.0, decode(bytes)?),
        }
        Ok(())
    }
}

impl States<'_> {
    /// State whose keys move to their new tasks when the parallelism changes.
    pub fn keyed<V: StateValue>(&mut self, name: &str, state: &mut KeyedState<V>) -> &mut Self {
        (self.0)(name, Piece::Keyed(state));
        self
    }

    /// A value of this task's own, which is cloned at each checkpoint. With fewer tasks, `merge` adds
    /// the values of those that are gone; with more, the new ones start afresh.
    pub fn per_task<T: StateValue>(
        &mut self,
        name: &str,
        value: &mut T,
        merge: impl FnMut(&mut T, T),
    ) -> &mut Self {
        (self.0)(name, Piece::Whole(Scope::PerTask, &mut Merging(value, merge)));
        self
    }

    /// A value that every task has the same of, such as rules that come by the `all` grouping. A new
    /// task gets a copy.
    pub fn replicated<T: StateValue>(&mut self, name: &str, value: &mut T) -> &mut Self {
        (self.0)(name, Piece::Whole(Scope::Replicated, &mut Merging(value, |_: &mut T, _| ())));
        self
    }
}

impl Piece<'_> {
    pub fn describe(&self) -> (Scope, Shape) {
        match self {
            Self::Keyed(table) => (Scope::Keyed, table.shape()),
            Self::Whole(scope, whole) => (*scope, whole.shape()),
        }
    }
}
