//! Turns tokens into postfix terms, by precedence climbing.

use std::f64::consts::PI;
use std::ops::Range;

use super::token::{Token, split};
use super::{Formula, FormulaError, Term};
use crate::Binary;

/// Far deeper than any formula that a person writes, and far shallower than the stack.
const MAX_NESTING: usize = 100;

// How tightly the operators bind.
const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const SUM: u8 = 5;
const PRODUCT: u8 = 6;
const SIGN: u8 = 7;
const POWER: u8 = 8;

type Parsed = Result<(), FormulaError>;

impl Formula {
    /// Parses `text`. Powers bind to the right, and more tightly than a sign: `-x^2` is `-(x^2)`.
    pub fn parse(text: &str) -> Result<Self, FormulaError> {
        let mut parser = Parser { tokens: split(text)?, position: 0, depth: 0, terms: Vec::new() };
        parser.expression(OR)?;
        match parser.peek() {
            Token::End => Ok(Self { terms: parser.terms }),
            Token::Symbol(")") => Err(parser.error("this `)` closes nothing: remove it, or add a `(`")),
            Token::Symbol(",") => Err(parser.error("unexpected `,`: write decimals with a point, as in `0.5`")),
            _ => Err(parser.missing_operator()),
        }
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    position: usize,
    depth: usize,
    terms: Vec<(Term, Range<usize>)>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.position].0
    }

    fn advance(&mut self) -> Range<usize> {
        let span = self.tokens[self.position].1.clone();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        span
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        if found {
            self.advance();
        }
        found
    }

    fn error(&self, message: impl Into<String>) -> FormulaError {
        FormulaError::new(message, &self.tokens[self.position].1)
    }

    fn missing_operator(&self) -> FormulaError {
        self.error("expected an operator here: a product needs its `*`, as in `2*x`")
    }

    /// Reads operators that bind at least as tightly as `weakest`.
    fn expression(&mut self, weakest: u8) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(format!("nested more than {MAX_NESTING} deep: name some parts as helper values")));
        }
        self.operand()?;
        let mut compared = false;
        while let Some((strength, term)) = infix(self.peek()).filter(|(strength, _)| *strength >= weakest) {
            if strength == COMPARISON && std::mem::replace(&mut compared, true) {
                return Err(self.error("comparisons do not chain: write `a < x and x < b`"));
            }
            let negated = self.peek() == Token::Symbol("!=");
            let span = self.advance();
            self.expression(if strength == POWER { SIGN } else { strength + 1 })?;
            self.terms.push((term, span.clone()));
            self.terms.extend(negated.then_some((Term::Not, span)));
        }
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Parsed {
        let token = self.peek();
        let span = self.advance();
        let term = match token {
            Token::Number(value) if value.is_finite() => Term::Number(value),
            Token::Number(_) => return Err(FormulaError::new("this number is too large", &span)),
            Token::Word("pi") => Term::Number(PI),
            Token::Word("deg") if self.peek() != Token::Symbol("(") => Term::Number(PI / 180.0),
            Token::Word("not") => self.expression(NOT).map(|()| Term::Not)?,
            Token::Symbol("-") => self.expression(SIGN).map(|()| Term::Negate)?,
            Token::Symbol("+") => return self.expression(SIGN),
            Token::Symbol("(") => return self.expression(OR).and_then(|()| self.close(")", &span)),
            Token::Symbol("[") => Term::List(self.list("]", &span)?),
            Token::Word(name) if infix(token).is_none() => {
                let opening = self.tokens[self.position].1.clone();
                match (self.accept("("), name) {
                    (false, _) => Term::Name(name.into()),
                    (true, "ref") => return self.about("ref", &opening),
                    (true, "prev") => return self.about("prev", &opening),
                    (true, _) => Term::Call(name.into(), self.list(")", &opening)?),
                }
            }
            _ => return Err(FormulaError::new("expected a number, a name or `(` here", &span)),
        };
        self.terms.push((term, span));
        Ok(())
    }

    fn about(&mut self, signal: &'static str, opening: &Range<usize>) -> Parsed {
        let Token::Word(name) = self.peek() else { return Err(self.error(format!("`{signal}` takes one name"))) };
        let span = self.advance();
        self.terms.push((Term::About(signal, name.into()), span));
        self.close(")", opening)
    }

    /// Reads values up to `closing`, and counts them.
    fn list(&mut self, closing: &str, opening: &Range<usize>) -> Result<usize, FormulaError> {
        let mut count = 0;
        while self.peek() != Token::Symbol(closing) {
            self.expression(OR)?;
            count += 1;
            if !self.accept(",") {
                break;
            }
        }
        self.close(closing, opening).map(|()| count)
    }

    fn close(&mut self, closing: &str, opening: &Range<usize>) -> Parsed {
        match self.peek() {
            _ if self.accept(closing) => Ok(()),
            Token::End => Err(FormulaError::new(format!("this bracket is never closed: add `{closing}`"), opening)),
            Token::Symbol(")" | "]" | ",") => Err(self.error(format!("expected `{closing}` here"))),
            _ => Err(self.missing_operator()),
        }
    }
}

fn infix(token: Token) -> Option<(u8, Term)> {
    let (Token::Symbol(text) | Token::Word(text)) = token else { return None };
    Some(match text {
        "or" => (OR, Term::Binary(Binary::Or)),
        "and" => (AND, Term::Binary(Binary::And)),
        "<" => (COMPARISON, Term::Binary(Binary::Less)),
        "<=" => (COMPARISON, Term::Binary(Binary::AtMost)),
        ">" => (COMPARISON, Term::Reversed(Binary::Less)),
        ">=" => (COMPARISON, Term::Reversed(Binary::AtMost)),
        "==" | "!=" => (COMPARISON, Term::Binary(Binary::Equal)),
        "+" => (SUM, Term::Binary(Binary::Add)),
        "-" => (SUM, Term::Binary(Binary::Sub)),
        "*" => (PRODUCT, Term::Binary(Binary::Mul)),
        "/" => (PRODUCT, Term::Binary(Binary::Div)),
        "^" | "**" => (POWER, Term::Binary(Binary::Pow)),
        _ => return None,
    })
}
