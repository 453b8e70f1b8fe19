//! A compiled expression, and how it is evaluated.

use crate::Result;
use crate::functions::Function;
use crate::operators::{self, Arithmetic, Comparison, Number};
use crate::value::Val;
use pampero_topology::{Row, ValueRef};
use regex::Regex;

#[derive(Debug)]
pub enum Node {
    Constant(Val<'static>),
    /// By its place among the fields that the expression reads.
    Field(usize),
    /// A field's member, however deep. The rest of the field is not decoded.
    Member(usize, Vec<String>),
    /// A macro's variable, by how many macros out it is.
    Local(usize),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Not(Box<Node>),
    Negate(Box<Node>),
    /// `||` if either side being true decides it, and `&&` if being false does.
    Logic(bool, Box<[Node; 2]>),
    Choose(Box<[Node; 3]>),
    Arithmetic(Arithmetic, Box<[Node; 2]>),
    Compare(Comparison, Box<[Node; 2]>),
    Index(Box<[Node; 2]>),
    Matches(Box<Node>, Regex),
    Call(&'static Function, Vec<Node>),
    Each(Box<Each>),
}

/// A macro over a list's items or a map's keys.
#[derive(Debug)]
pub struct Each {
    pub gather: Gather,
    pub range: Node,
    pub condition: Option<Node>,
    pub transform: Option<Node>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gather {
    All,
    Exists,
    ExistsOne,
    List,
}

pub struct Scope<'a> {
    row: Option<Row<'a>>,
    /// In place of a row.
    values: &'a [ValueRef<'a>],
    positions: &'a [usize],
    local: Option<(&'a Val<'a>, &'a Scope<'a>)>,
}

impl<'a> Scope<'a> {
    /// For what reads no field.
    pub const EMPTY: Scope<'static> = Scope { row: None, values: &[], positions: &[], local: None };

    #[inline(always)]
    pub fn new(row: Row<'a>, positions: &'a [usize]) -> Self {
        Self { row: Some(row), values: &[], positions, local: None }
    }

    pub fn of_values(values: &'a [ValueRef<'a>], positions: &'a [usize]) -> Self {
        Self { row: None, values, positions, local: None }
    }

    #[inline(always)]
    fn field(&self, field: usize) -> ValueRef<'a> {
        let value = match &self.row {
            Some(row) => row.get(self.positions[field]),
            None => self.values.get(self.positions[field]).cloned(),
        };
        value.unwrap_or(ValueRef::Null)
    }

    fn local(&self, levels: usize) -> Val<'a> {
        match self.local {
            Some((value, _)) if levels == 0 => value.view(),
            Some((_, outer)) => outer.local(levels - 1),
            None => Val::Null,
        }
    }
}

impl Node {
    pub fn may_be_boolean(&self) -> bool {
        match self {
            Self::Constant(value) => matches!(value, Val::Bool(_)),
            Self::List(_) | Self::Map(_) | Self::Negate(_) | Self::Arithmetic(..) => false,
            Self::Choose(parts) => parts[1].may_be_boolean() || parts[2].may_be_boolean(),
            Self::Each(each) => each.gather != Gather::List,
            Self::Call(function, _) => function.may_be_boolean(),
            _ => true,
        }
    }

    /// Most operands are leaves, which need no call.
    #[inline(always)]
    pub fn eval<'a>(&'a self, scope: &Scope<'a>) -> Result<Val<'a>> {
        match self {
            Self::Constant(value) => Ok(value.view()),
            Self::Field(field) => Ok(scope.field(*field).into()),
            Self::Arithmetic(operator, sides) => arithmetic(*operator, sides, scope),
            _ => self.eval_branch(scope),
        }
    }

    #[inline(always)]
    fn number(&self, scope: &Scope<'_>) -> Option<Number> {
        match self {
            Self::Constant(Val::Float(number)) => Some(Number::Float(*number)),
            Self::Constant(Val::Int(number)) => Some(Number::Int(*number)),
            Self::Field(field) => match scope.field(*field) {
                ValueRef::Float(number) => Some(Number::Float(number)),
                ValueRef::Int(number) => Some(Number::Int(number)),
                _ => None,
            },
            Self::Arithmetic(operator, sides) => calculate(*operator, sides, scope),
            _ => None,
        }
    }

    fn eval_branch<'a>(&'a self, scope: &Scope<'a>) -> Result<Val<'a>> {
        let each = |nodes: &'a [Node]| nodes.iter().map(|node| node.eval(scope)).collect::<Result<Vec<_>>>();
        match self {
            Self::Constant(_) | Self::Field(_) | Self::Arithmetic(..) => self.eval(scope),
            Self::Not(_) | Self::Logic(..) | Self::Compare(..) | Self::Matches(..) => {
                self.test(scope).map(Val::Bool)
            }
            Self::Member(field, keys) => keys.iter().try_fold(scope.field(*field), member).map(Val::from),
            Self::Local(levels) => Ok(scope.local(*levels)),
            Self::List(items) => each(items).map(Val::List),
            Self::Map(entries) => map(entries, scope),
            Self::Negate(operand) => operators::negate(operand.eval(scope)?),
            Self::Choose(parts) => parts[if parts[0].test(scope)? { 1 } else { 2 }].eval(scope),
            Self::Index(sides) => operators::index(sides[0].eval(scope)?, &sides[1].eval(scope)?),
            Self::Call(function, arguments) => match arguments.as_slice() {
                [only] => (function.call)(&[only.eval(scope)?]),
                [first, second] => (function.call)(&[first.eval(scope)?, second.eval(scope)?]),
                _ => (function.call)(&each(arguments)?),
            },
            Self::Each(each) => each.eval(scope),
        }
    }

    /// Most comparisons are of a field, or of arithmetic on fields, with a constant.
    #[inline(always)]
    pub fn test<'a>(&'a self, scope: &Scope<'a>) -> Result<bool> {
        if let Self::Compare(operator, sides) = self
            && let Some(holds) = match &**sides {
                [Self::Field(field), Self::Constant(constant)] => {
                    operator.quickly(scope.field(*field), constant)
                }
                [Self::Arithmetic(sign, operands), Self::Constant(constant)] => {
                    let left = match &**operands {
                        [field @ Self::Field(_), Self::Constant(Val::Int(right))] => {
                            field.number(scope).and_then(|left| sign.numbers(left, Number::Int(*right)))
                        }
                        _ => calculate(*sign, operands, scope),
                    };
                    left.and_then(|left| operator.quickly(left.into(), constant))
                }
                _ => None,
            }
        {
            return Ok(holds);
        }
        self.test_branch(scope)
    }

    fn test_branch<'a>(&'a self, scope: &Scope<'a>) -> Result<bool> {
        match self {
            Self::Compare(operator, sides) => match &sides[1] {
                Self::Constant(right) => operator.apply(&sides[0].eval(scope)?, right),
                right => operator.apply(&sides[0].eval(scope)?, &right.eval(scope)?),
            },
            // An error counts only if the other side does not decide it, whichever side it is on.
            Self::Logic(decisive, sides) => match sides[0].test(scope) {
                Ok(left) if left == *decisive => Ok(left),
                Ok(_) => sides[1].test(scope),
                Err(why) => sides[1].test(scope).ok().filter(|right| right == decisive).ok_or(why),
            },
            Self::Not(operand) => Ok(!operand.test(scope)?),
            Self::Matches(text, pattern) => Ok(pattern.is_match(text.eval(scope)?.as_str()?)),
            _ => match self.eval(scope)? {
                Val::Bool(flag) => Ok(flag),
                other => Err(other.is_not("true or false")),
            },
        }
    }
}

fn arithmetic<'a>(operator: Arithmetic, sides: &'a [Node; 2], scope: &Scope<'a>) -> Result<Val<'a>> {
    match calculate(operator, sides, scope) {
        Some(number) => Ok(ValueRef::from(number).into()),
        None => operator.apply(sides[0].eval(scope)?, sides[1].eval(scope)?),
    }
}

/// The commonest case, with no value to make and drop on the way. `None` leaves it to the general one.
fn calculate(operator: Arithmetic, [left, right]: &[Node; 2], scope: &Scope<'_>) -> Option<Number> {
    operator.numbers(left.number(scope)?, right.number(scope)?)
}

fn member<'a>(value: ValueRef<'a>, key: &String) -> Result<ValueRef<'a>> {
    match value {
        ValueRef::Map(mut entries) => entries
            .find_map(|(own, value)| (own == key).then_some(value))
            .ok_or_else(|| operators::no_such_key(key)),
        other => Err(Val::from(other).is_not("a map")),
    }
}

fn map<'a>(entries: &'a [(Node, Node)], scope: &Scope<'a>) -> Result<Val<'a>> {
    let mut map = Vec::<(Val<'a>, Val<'a>)>::new();
    for (key, value) in entries {
        let key = key.eval(scope)?;
        if !matches!(key, Val::Str(_) | Val::Int(_) | Val::UInt(_) | Val::Bool(_)) {
            return Err(key.is_not("a string, an integer or a bool, as a key has to be"));
        } else if map.iter().any(|(earlier, _)| earlier.equals(&key)) {
            return Err(format!("a map has {} as a key twice", key.describe()).into());
        }
        map.push((key, value.eval(scope)?));
    }
    Ok(Val::Map(map))
}

impl Each {
    fn eval<'a>(&'a self, scope: &Scope<'a>) -> Result<Val<'a>> {
        let items = match self.range.eval(scope)? {
            Val::List(items) => items,
            Val::Map(entries) => entries.into_iter().map(|(key, _)| key).collect(),
            other => return Err(other.is_not("a list or a map")),
        };
        let (mut gathered, mut failure) = (Vec::new(), None);
        for item in items {
            let inner = Scope { row: scope.row.clone(), local: Some((&item, scope)), ..*scope };
            match (self.gather, self.condition.as_ref().map_or(Ok(true), |it| it.test(&inner))) {
                (Gather::All, Ok(false)) => return Ok(Val::Bool(false)),
                (Gather::Exists, Ok(true)) => return Ok(Val::Bool(true)),
                (Gather::All | Gather::Exists, outcome) => failure = failure.or(outcome.err()),
                (_, holds) => match (holds?, &self.transform) {
                    (true, Some(transform)) => gathered.push(transform.eval(&inner)?.into_owned()),
                    (true, None) => gathered.push(item.clone()),
                    (false, _) => {}
                },
            }
        }
        failure.map_or(Ok(()), Err)?;
        Ok(match self.gather {
            Gather::All => Val::Bool(true),
            Gather::Exists => Val::Bool(false),
            Gather::ExistsOne => Val::Bool(gathered.len() == 1),
            Gather::List => Val::List(gathered),
        })
    }
}
