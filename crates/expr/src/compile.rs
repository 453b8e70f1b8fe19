//! Turns CEL's syntax tree into nodes, and finds the mistakes that need no tuple to be seen.

use crate::Result;
use crate::eval::{Each, Gather, Node, Scope};
use crate::functions;
use crate::operators::{Arithmetic, Comparison};
use crate::value::Val;
use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators as op};

const MOST_BYTES: usize = 64 << 10;
const MOST_DEPTH: u16 = 48;
/// The parser's frames are large.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// Also returns the fields that it reads.
pub fn compile(source: &str) -> std::result::Result<(Node, Vec<String>), String> {
    if source.len() > MOST_BYTES {
        return Err(format!("the expression is longer than the limit of {} KiB", MOST_BYTES >> 10));
    }
    let work = || {
        let mut compiler = Compiler::default();
        compiler.node(&parse(source)?).map(|root| (root, compiler.fields))
    };
    let compiled = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|why| why.to_string())?.join().unwrap_or_else(|_| Err("the parser has failed".into()))
    });
    compiled.map_err(|why| format!("in the expression `{source:.80}`: {why}"))
}

fn parse(source: &str) -> Result<IdedExpr> {
    // An empty environment leaves macros as calls.
    let parser =
        cel::Env::default().parser().max_recursion_depth(MOST_DEPTH).enable_ident_escape_syntax(true);
    parser.parse(source).map_err(|errors| {
        let Some(first) = errors.errors.first() else { return "it is not CEL".into() };
        let what =
            first.msg.trim_start_matches("Syntax error: ").split(" expecting ").next().unwrap_or_default();
        let words = Vec::from_iter(source.split_whitespace());
        let advice = match () {
            _ if words.contains(&"=") => "; compare with `==`",
            _ if words.iter().any(|word| ["and", "or", "not"].contains(&&*word.to_lowercase())) => {
                "; write `&&`, `||` and `!`"
            }
            _ => "",
        };
        format!("at character {}, {what:.100}{advice}", first.pos.1).into()
    })
}

#[derive(Default)]
struct Compiler {
    fields: Vec<String>,
    locals: Vec<String>,
}

impl Compiler {
    fn node(&mut self, tree: &IdedExpr) -> Result<Node> {
        let node = match &tree.expr {
            Expr::Literal(literal) => Node::Constant(constant(literal)),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(SelectExpr { operand, field, .. }) => {
                index(self.node(operand)?, Node::Constant(field.clone().into()))
            }
            Expr::List(list) => Node::List(self.nodes(&list.elements)?),
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => Ok((self.node(&entry.key)?, self.node(&entry.value)?)),
                    EntryExpr::StructField(_) => Err("there are no message types; write a map".into()),
                });
                Node::Map(entries.collect::<Result<_>>()?)
            }
            Expr::Call(call) => self.call(call)?,
            _ => return Err("there are no message types; write a map".into()),
        };
        fold(node)
    }

    fn nodes<'a>(&mut self, trees: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Vec<Node>> {
        trees.into_iter().map(|tree| self.node(tree)).collect()
    }

    fn variable(&mut self, name: &str) -> Node {
        match self.locals.iter().rev().position(|local| local == name) {
            Some(levels) => Node::Local(levels),
            None => self.field(name),
        }
    }

    fn field(&mut self, name: &str) -> Node {
        Node::Field(self.fields.iter().position(|field| field == name).unwrap_or_else(|| {
            self.fields.push(name.to_owned());
            self.fields.len() - 1
        }))
    }

    fn condition(&mut self, tree: &IdedExpr) -> Result<Node> {
        let node = Some(self.node(tree)?).filter(Node::may_be_boolean);
        node.ok_or_else(|| "a condition in it is never true or false".into())
    }

    fn call(&mut self, CallExpr { func_name: name, target, args }: &CallExpr) -> Result<Node> {
        let target = target.as_deref();
        Ok(match (name.as_str(), target, args.as_slice()) {
            (op::LOGICAL_NOT, _, [operand]) => Node::Not(self.condition(operand)?.into()),
            (op::NEGATE, _, [operand]) => Node::Negate(self.node(operand)?.into()),
            (op::LOGICAL_AND | op::LOGICAL_OR, _, [left, right]) => {
                Node::Logic(name == op::LOGICAL_OR, [self.condition(left)?, self.condition(right)?].into())
            }
            (op::CONDITIONAL, _, [test, yes, no]) => {
                Node::Choose([self.condition(test)?, self.node(yes)?, self.node(no)?].into())
            }
            (op::INDEX, _, [left, right]) => index(self.node(left)?, self.node(right)?),
            (_, None, [left, right]) if name.starts_with(['_', '@']) => {
                binary(name, [self.node(left)?, self.node(right)?].into())?
            }
            ("has", None, [IdedExpr { expr: Expr::Select(select), .. }]) => {
                let key = Node::Constant(select.field.clone().into());
                Node::Compare(Comparison::In, [key, self.node(&select.operand)?].into())
            }
            ("has", None, _) => {
                return Err("`has` takes a member, as in has(a.b); test a field with != null".into());
            }
            ("field", None, [IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }]) => {
                self.field(name)
            }
            ("field", None, _) => return Err("`field` takes a name in quotes".into()),
            ("all" | "exists" | "exists_one" | "filter" | "map", Some(range), _) => {
                self.each(name, range, args)?
            }
            (_, Some(IdedExpr { expr: Expr::Ident(space), .. }), _) if space == "math" => {
                function(&format!("math.{name}"), self.nodes(args)?)?
            }
            _ => function(name, self.nodes(target.into_iter().chain(args))?)?,
        })
    }

    fn each(&mut self, name: &str, range: &IdedExpr, arguments: &[IdedExpr]) -> Result<Node> {
        let misused = || format!("`{name}` takes a name and an expression, as in items.{name}(it, …)").into();
        let [IdedExpr { expr: Expr::Ident(local), .. }, rest @ ..] = arguments else { return Err(misused()) };
        let (gather, condition, transform) = match (name, rest) {
            ("all", [condition]) => (Gather::All, Some(condition), None),
            ("exists", [condition]) => (Gather::Exists, Some(condition), None),
            ("exists_one", [condition]) => (Gather::ExistsOne, Some(condition), None),
            ("filter", [condition]) => (Gather::List, Some(condition), None),
            ("map", [transform]) => (Gather::List, None, Some(transform)),
            ("map", [condition, transform]) => (Gather::List, Some(condition), Some(transform)),
            _ => return Err(misused()),
        };
        let range = self.node(range)?;
        self.locals.push(local.clone());
        let condition = condition.map(|tree| self.condition(tree)).transpose()?;
        let transform = transform.map(|tree| self.node(tree)).transpose()?;
        self.locals.pop();
        Ok(Node::Each(Each { gather, range, condition, transform }.into()))
    }
}

fn constant(literal: &LiteralValue) -> Val<'static> {
    match literal {
        LiteralValue::Null => Val::Null,
        LiteralValue::Boolean(flag) => Val::Bool(**flag),
        LiteralValue::Int(number) => Val::Int(**number),
        LiteralValue::UInt(number) => Val::UInt(**number),
        LiteralValue::Double(number) => Val::Float(**number),
        LiteralValue::String(text) => text.inner().to_owned().into(),
        LiteralValue::Bytes(bytes) => Val::Bytes(bytes.inner().to_vec().into()),
    }
}

fn index(collection: Node, key: Node) -> Node {
    match (collection, key) {
        (Node::Field(field), Node::Constant(Val::Str(key))) => Node::Member(field, vec![key.into_owned()]),
        (Node::Member(field, keys), Node::Constant(Val::Str(key))) => {
            Node::Member(field, [keys, vec![key.into_owned()]].concat())
        }
        (collection, key) => Node::Index([collection, key].into()),
    }
}

fn binary(operator: &str, sides: Box<[Node; 2]>) -> Result<Node> {
    Ok(match operator {
        op::ADD => Node::Arithmetic(Arithmetic::Add, sides),
        op::SUBSTRACT => Node::Arithmetic(Arithmetic::Subtract, sides),
        op::MULTIPLY => Node::Arithmetic(Arithmetic::Multiply, sides),
        op::DIVIDE => Node::Arithmetic(Arithmetic::Divide, sides),
        op::MODULO => Node::Arithmetic(Arithmetic::Remainder, sides),
        op::EQUALS => Node::Compare(Comparison::Equal, sides),
        op::NOT_EQUALS => Node::Compare(Comparison::Unequal, sides),
        op::LESS => Node::Compare(Comparison::Less, sides),
        op::LESS_EQUALS => Node::Compare(Comparison::AtMost, sides),
        op::GREATER => Node::Compare(Comparison::Greater, sides),
        op::GREATER_EQUALS => Node::Compare(Comparison::AtLeast, sides),
        op::IN => Node::Compare(Comparison::In, sides),
        _ => return Err(format!("unknown function `{operator}`").into()),
    })
}

fn function(name: &str, mut arguments: Vec<Node>) -> Result<Node> {
    let function = functions::find(name, arguments.len())?;
    if let ("matches", [_, Node::Constant(pattern)]) = (name, arguments.as_slice()) {
        let pattern = functions::pattern(pattern)?;
        return Ok(Node::Matches(arguments.swap_remove(0).into(), pattern));
    }
    // Any time will show whether a zone or a format is wrong.
    let constant = |node: &Node| if let Node::Constant(value) = node { Some(value.clone()) } else { None };
    if let Some(rest) = arguments[1..].iter().map(constant).collect::<Option<Vec<_>>>()
        && (name == "formatTime" || name.starts_with("get"))
    {
        (function.call)(&[vec![Val::Int(0)], rest].concat())?;
    }
    Ok(Node::Call(function, arguments))
}

/// Works out now what depends on no field. If that fails it would fail for every tuple, and is a mistake.
fn fold(node: Node) -> Result<Node> {
    let is_constant = |node: &Node| matches!(node, Node::Constant(_));
    let operands: &[Node] = match &node {
        Node::List(nodes) | Node::Call(_, nodes) => nodes,
        Node::Not(only) | Node::Negate(only) | Node::Matches(only, _) => std::slice::from_ref(only),
        Node::Logic(_, sides) | Node::Arithmetic(_, sides) | Node::Compare(_, sides) | Node::Index(sides) => {
            &**sides
        }
        Node::Map(entries) if entries.iter().all(|(key, value)| is_constant(key) && is_constant(value)) => {
            &[]
        }
        _ => return Ok(node),
    };
    match operands.iter().all(is_constant) {
        true => Ok(Node::Constant(node.eval(&Scope::EMPTY)?.into_owned())),
        false => Ok(node),
    }
}
