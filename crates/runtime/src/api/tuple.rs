use crate::exec::in_place::Kept;
use crate::flow::batch::Anchor;
use crate::meter::intake::Ticket;
use crate::{Error, Result};
use anyhow::anyhow;
use pampero_topology::{FromValue, Row, Stream, TaskId, Value, ValueRef, same_bytes, unknown};
use sealed::Lineage;
use smallvec::SmallVec;
use std::cell::Cell;
use std::fmt;

/// An input to a bolt. It borrows from the batch it came in, so reading it allocates nothing.
pub struct Tuple<'a> {
    pub(crate) values: Row<'a>,
    pub(crate) anchors: &'a [Anchor],
    /// The XOR of the edge ids of everything emitted from it.
    pub(crate) children: Cell<u64>,
    pub(crate) origin: &'a Origin<'a>,
}

/// What a run of tuples has in common.
pub struct Origin<'a> {
    pub stream: &'a Stream,
    pub component: &'a str,
    pub task: TaskId,
    /// The positions of the component, and of the stream among its streams.
    pub at: (usize, usize),
}

impl<'a> Tuple<'a> {
    /// A field, by name or position: `let word: &str = input.get("word")?`.
    #[inline(always)]
    pub fn get<T: FromValue<'a>>(&self, field: impl Field) -> Result<T> {
        let position = field.position(&self.origin.stream.fields);
        if let Some(position) = position
            && let Some(value) = self.values.read(position)
        {
            return Ok(value);
        }
        Err(unreadable(self.origin.stream, self.values.clone(), field, T::EXPECTED))
    }

    /// The first fields in order, in one pass: `let (word, count): (&str, i64) = input.unpack()?`.
    #[inline(always)]
    pub fn unpack<T: FromValues<'a>>(&self) -> Result<T> {
        T::read(self.values.clone()).map_err(|(position, expected)| {
            unreadable(self.origin.stream, self.values.clone(), position, expected)
        })
    }

    /// Every value in order. Emit this to pass the tuple on unchanged.
    #[inline]
    pub fn values(&self) -> Row<'a> {
        self.values.clone()
    }

    /// A copy of every value.
    pub fn to_vec(&self) -> Vec<Value> {
        self.values().map(Value::from).collect()
    }

    /// The names of the fields.
    pub fn fields(&self) -> &'a [String] {
        &self.origin.stream.fields
    }

    /// The stream it came on.
    pub fn stream(&self) -> &'a str {
        &self.origin.stream.name
    }

    /// The component that emitted it.
    pub fn source(&self) -> &'a str {
        self.origin.component
    }

    /// The task that emitted it.
    pub fn source_task(&self) -> TaskId {
        self.origin.task
    }
}

#[cold]
#[inline(never)]
fn unreadable(stream: &Stream, values: Row<'_>, field: impl Field, expected: &str) -> Error {
    let at = field.position(&stream.fields);
    let Some((name, value)) = at.and_then(|at| Some((stream.fields.get(at)?, values.get(at)?))) else {
        return anyhow!(unknown("field", &field.to_string(), &stream.fields));
    };
    match value {
        ValueRef::Int(_) | ValueRef::UInt(_) => anyhow!("the field `{name}` is {value}, not {expected}"),
        _ => anyhow!("the field `{name}` is {}, not {expected}", value.kind()),
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.fields().iter().zip(self.values())).finish()
    }
}

/// An input that a bolt has [kept](crate::BoltOutput::hold) to anchor to and settle later.
/// Watermarks and barriers wait for it. Dropping it leaves it to time out.
#[must_use = "ack or fail it, or its tuple times out"]
pub struct Handle {
    pub(crate) anchors: SmallVec<[Anchor; 1]>,
    pub(crate) children: Cell<u64>,
    /// Where the task counts it, if it does.
    pub(crate) era: Option<u64>,
    /// A copy, where a failure is retried in place or the bolt sets tuples aside.
    pub(crate) kept: Option<Box<Kept>>,
    pub(crate) ticket: Ticket,
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}

/// Emits a tuple that belongs to no tree: nothing is replayed if it is lost.
#[derive(Debug, Clone, Copy)]
pub struct Unanchored;

/// A field's name or position.
pub trait Field: sealed::Position + fmt::Display {}
impl<T: sealed::Position + fmt::Display> Field for T {}

/// A Rust tuple of up to 12 types that fields can be [read](Tuple::unpack) as.
pub trait FromValues<'a>: sealed::Unpack<'a> {}
impl<'a, T: sealed::Unpack<'a>> FromValues<'a> for T {}

/// An input that can be acked or failed: a [`Tuple`] or a [`Handle`].
pub trait Received: sealed::Parent {}
impl<T: sealed::Parent> Received for T {}

/// The inputs that an emitted tuple descends from: a reference to a [`Tuple`] or [`Handle`], a
/// slice, array, `Vec` or pair of them, or [`Unanchored`]. If it fails, all their trees fail.
pub trait Anchors: sealed::Parents {}
impl<T: sealed::Parents> Anchors for T {}

pub(crate) mod sealed {
    use super::{Anchor, Cell, Kept, Row, Ticket};

    /// One parent's trees, and where the edges of its children are summed.
    #[derive(Clone, Copy)]
    pub struct Lineage<'a> {
        pub anchors: &'a [Anchor],
        pub children: &'a Cell<u64>,
    }

    /// For code that is not compiled for each type of parents.
    #[derive(Clone, Copy)]
    pub enum AnyParents<'a> {
        One(Lineage<'a>),
        Several(&'a dyn Fn(Visit<'_>)),
    }

    pub type Visit<'a> = &'a mut dyn FnMut(Lineage<'_>);

    pub trait Position {
        fn position(&self, fields: &[String]) -> Option<usize>;
    }

    pub trait Unpack<'a>: Sized {
        /// The error is a field's position, and what it had to be.
        fn read(values: Row<'a>) -> Result<Self, (usize, &'static str)>;
    }

    pub trait Parent: Sized {
        /// Whether this is the tuple that the bolt is executing now.
        const CURRENT: bool;
        fn lineage(&self) -> Lineage<'_>;

        fn era(&self) -> Option<u64> {
            None
        }

        #[inline(always)]
        fn ticket(&self) -> Option<Ticket> {
            None
        }

        fn into_kept(self) -> Option<Kept> {
            None
        }

        fn copy(&self) -> Option<Kept>;
    }

    pub trait Parents {
        /// Whether the type shows that there is one at most. Only then do the next two methods count.
        const ARE_FEW: bool = false;

        #[inline(always)]
        fn anchors(&self) -> &[Anchor] {
            &[]
        }

        #[inline(always)]
        fn add_children(&self, _edges: u64) {}

        fn each(&self, visit: Visit<'_>);
    }
}

use sealed::{Parent, Parents, Position, Unpack, Visit};

macro_rules! unpack_tuples {
    ([$($done:tt)*]) => {};
    ([$($type:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        impl<'a, $($type: FromValue<'a>,)* $next: FromValue<'a>> Unpack<'a> for ($($type,)* $next,) {
            #[inline(always)]
            fn read(mut values: Row<'a>) -> Result<Self, (usize, &'static str)> {
                Ok((
                    $(values.read_next().ok_or(($index, $type::EXPECTED))?,)*
                    values.read_next().ok_or(($next_index, $next::EXPECTED))?,
                ))
            }
        }
        unpack_tuples!([$($type $index)* $next $next_index] $($rest)*);
    };
}

unpack_tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

impl Position for usize {
    #[inline(always)]
    fn position(&self, _fields: &[String]) -> Option<usize> {
        Some(*self)
    }
}

impl Position for &str {
    #[inline(always)]
    fn position(&self, fields: &[String]) -> Option<usize> {
        // The compiler does not inline `Iterator::position` with this comparison in it.
        for (at, field) in fields.iter().enumerate() {
            if same_bytes(field.as_bytes(), self.as_bytes()) {
                return Some(at);
            }
        }
        None
    }
}

impl Position for &String {
    #[inline(always)]
    fn position(&self, fields: &[String]) -> Option<usize> {
        self.as_str().position(fields)
    }
}

impl Parent for Tuple<'_> {
    const CURRENT: bool = true;

    fn copy(&self) -> Option<Kept> {
        Some(Kept::of(self.origin, self.values(), 0))
    }

    #[inline(always)]
    fn lineage(&self) -> Lineage<'_> {
        Lineage { anchors: self.anchors, children: &self.children }
    }
}

impl Parent for Handle {
    const CURRENT: bool = false;

    fn copy(&self) -> Option<Kept> {
        self.kept.as_deref().cloned()
    }

    #[inline(always)]
    fn era(&self) -> Option<u64> {
        self.era
    }

    #[inline(always)]
    fn ticket(&self) -> Option<Ticket> {
        Some(self.ticket)
    }

    fn into_kept(self) -> Option<Kept> {
        self.kept.map(|kept| *kept)
    }

    #[inline(always)]
    fn lineage(&self) -> Lineage<'_> {
        Lineage { anchors: &self.anchors, children: &self.children }
    }
}

macro_rules! one_parent {
    ($($type:ty => |$parent:ident| $lineage:expr),+) => {$(
        impl Parents for $type {
            const ARE_FEW: bool = true;

            #[inline(always)]
            fn anchors(&self) -> &[Anchor] {
                let $parent = self;
                $lineage.anchors
            }

            #[inline(always)]
            fn add_children(&self, edges: u64) {
                let $parent = self;
                $lineage.children.update(|children| children ^ edges);
            }

            fn each(&self, visit: Visit<'_>) {
                let $parent = self;
                visit($lineage);
            }
        }
    )+};
}

one_parent!(Tuple<'_> => |tuple| tuple.lineage(), Handle => |handle| handle.lineage(), Lineage<'_> => |own| *own);

impl Parents for Unanchored {
    const ARE_FEW: bool = true;

    fn each(&self, _visit: Visit<'_>) {}
}

impl<T: Parents + ?Sized> Parents for &T {
    const ARE_FEW: bool = T::ARE_FEW;

    #[inline(always)]
    fn anchors(&self) -> &[Anchor] {
        (**self).anchors()
    }

    #[inline(always)]
    fn add_children(&self, edges: u64) {
        (**self).add_children(edges);
    }

    fn each(&self, visit: Visit<'_>) {
        (**self).each(visit);
    }
}

impl<T: Parents> Parents for [T] {
    fn each(&self, visit: Visit<'_>) {
        self.iter().for_each(|parent| parent.each(visit));
    }
}

impl<T: Parents, const N: usize> Parents for [T; N] {
    fn each(&self, visit: Visit<'_>) {
        self.as_slice().each(visit);
    }
}

impl<T: Parents> Parents for Vec<T> {
    fn each(&self, visit: Visit<'_>) {
        self.as_slice().each(visit);
    }
}

impl<A: Parents, B: Parents> Parents for (A, B) {
    fn each(&self, visit: Visit<'_>) {
        self.0.each(visit);
        self.1.each(visit);
    }
}
