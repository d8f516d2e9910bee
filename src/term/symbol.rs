//! Interned symbols, and functors.
//!
//! Invariant: hashes and ordering depend only on the text, so interning order affects no result.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use hashbrown::HashTable;

/// An interned name. It is never freed, so it is intended for names from source text.
#[derive(Clone, Copy)]
pub struct Symbol(pub(super) &'static SymbolEntry);

pub(super) struct SymbolEntry {
    text: &'static str,
    hash: u32,
}

/// Declares constants for the symbols that the interpreter uses without a table lookup.
macro_rules! define_known_symbols {
    ($($name:ident = $text:literal,)*) => {
        impl Symbol {
            $(
                #[doc = concat!("`", $text, "`")]
                pub const $name: Symbol = {
                    static ENTRY: SymbolEntry = SymbolEntry { text: $text, hash: hash_text($text) };
                    Symbol(&ENTRY)
                };
            )*
        }
        const KNOWN: &[Symbol] = &[$(Symbol::$name),*];
    };
}

define_known_symbols! {
    NIL = "[]",
    CONS = ".",
    TRUE = "true",
    COMMA = ",",
    SEMICOLON = ";",
    ARROW = "->",
    NOT = "\\+",
    NECK = ":-",
    PLUS = "+",
    MINUS = "-",
    TIMES = "*",
    SLASH = "/",
    TILDE = "~",
    TUPLE = "$tuple",
    FOLD = "$fold",
    RUN = "$run",
    GROUP = "$group",
    MESSAGE = "message",
    EVENT = "event",
    PROLOG = "prolog",
    APL_FUNCTION = "aplFunction",
    SENT = "sent",
    RECEIVED = "received",
    ACTION_RESULT = "actionresult",
}

/// FNV-1a, because it can run at compile time.
pub(super) const fn hash_text(text: &str) -> u32 {
    let bytes = text.as_bytes();
    let mut hash: u32 = 0x811c_9dc5;
    let mut index = 0;
    while index < bytes.len() {
        hash = (hash ^ bytes[index] as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    hash
}

/// Widens a 32-bit hash for a table that also uses the top bits.
#[inline]
pub(crate) fn widen_hash(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
}

fn lock_symbol_table() -> MutexGuard<'static, HashTable<Symbol>> {
    static TABLE: LazyLock<Mutex<HashTable<Symbol>>> = LazyLock::new(|| {
        let mut table = HashTable::new();
        for symbol in KNOWN {
            table.insert_unique(widen_hash(symbol.0.hash), *symbol, |entry| {
                widen_hash(entry.0.hash)
            });
        }
        Mutex::new(table)
    });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Symbol {
    /// Interns `text`.
    pub fn new(text: &str) -> Symbol {
        let hash = hash_text(text);
        *lock_symbol_table()
            .entry(widen_hash(hash), |entry| entry.0.text == text, |entry| widen_hash(entry.0.hash))
            .or_insert_with(|| {
                let text = Box::leak(Box::from(text));
                Symbol(Box::leak(Box::new(SymbolEntry { text, hash })))
            })
            .get()
    }

    /// Returns the symbol for `text` if it is interned. `hash` must be `hash_text(text)`.
    pub(super) fn find_interned_symbol(text: &str, hash: u32) -> Option<Symbol> {
        lock_symbol_table().find(widen_hash(hash), |entry| entry.0.text == text).copied()
    }

    /// Returns the text of the symbol.
    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0.text
    }

    #[inline]
    pub(crate) fn get_text_hash(self) -> u32 {
        self.0.hash
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Symbol {
        Symbol::new(text)
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Symbol) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.hash);
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Symbol) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Symbol) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

/// A name with an arity, such as `on/2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Functor {
    /// The name.
    pub name: Symbol,
    /// The number of arguments.
    pub arity: usize,
}

impl Functor {
    /// Creates the functor `name/arity`.
    pub fn new(name: &str, arity: usize) -> Functor {
        Functor { name: Symbol::new(name), arity }
    }
}

impl fmt::Display for Functor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.name, self.arity)
    }
}
