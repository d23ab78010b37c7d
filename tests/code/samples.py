"""A file in each language, with every definition that it has: lines, kind and qualified name."""

SAMPLES = {}


def sample(path, text, expected):
    SAMPLES[path] = text.lstrip("\n"), [row.strip() for row in expected.strip().splitlines()]


sample(
    "cart.py",
    """
import os
LIMIT, rate = 5, 2

# A cart.
@final
class Cart(Base):
    size: int = 0

    @property
    async def total(self,  # no tax
                    tax=0):
        local = helper(
    1)
        def inner(): pass
        # The end.

if os.name:
    twice = double = lambda x: 2 * x
type Pair[T] = tuple[T, T]
""",
    """
    2-2 constant LIMIT
    2-2 variable rate
    4-14 class Cart
    7-7 variable Cart.size
    9-14 method Cart.total
    14-14 function Cart.total.inner
    18-18 variable twice
    18-18 function double
    19-19 type Pair
    """,
)
sample(
    "row.jsx",
    """
import { memo } from "react";
const fs = require("fs"), { join } = require("path");
export const Row = memo(() => <b>1</b>);
const { a, b: [c], d = 1 } = load();
exports.save = function () { const local = 1; };
/** A cart. */
export default class Cart {
  #add = (item) => { use(item); };
  count = 0;
  get total() { return sum(this); }
}
Cart.prototype.clear = function () {};
const api = { get() {}, put: () => 1, size: 2 };
describe("x", () => { const local = 1; function helper() {} });
export const Cell = wrap(function Cell() {});
""",
    """
    3-3 function Row
    4-4 variable a
    4-4 variable c
    4-4 variable d
    5-5 function save
    6-11 class Cart
    8-8 method Cart.#add
    10-10 method Cart.total
    12-12 method Cart.clear
    13-13 variable api
    13-13 method api.get
    13-13 method api.put
    14-14 function helper
    15-15 variable Cell
    """,
)
sample(
    "id.ts",
    """
const n = <number>x;
export type Id = string;
export enum Color { Red, Green = 2 }
export function parse(a: string): void;
export function parse(a: any) {}
interface Store { load(id: Id): void; size: number }
@Component({})
export abstract class View {
  @Input()
  render(): void {}
  onClick = () => {};
}
namespace shop { export const rate = 1; }
""",
    """
    1-1 variable n
    2-2 type Id
    3-3 enum Color
    3-3 constant Color.Red
    3-3 constant Color.Green
    5-5 function parse
    6-6 interface Store
    6-6 method Store.load
    7-12 class View
    9-10 method View.render
    11-11 method View.onClick
    13-13 module shop
    13-13 variable shop.rate
    """,
)
sample(
    "bold.tsx",
    "const Bold = () => <b>x</b>;\nexport function After<T,>(p: T) {}\n",
    "1-1 function Bold\n2-2 function After",
)
sample(
    "stack.go",
    """
package stack

const (
	A, B = 1, 2
	_ = iota
)

// Stack holds things.
type Stack[T any] struct{ items []T }

type Reader interface {
	Read() error
}

func (s *Stack[T]) Push(item T) {
	var local = grow(s)
}

var Default = New()
""",
    """
    4-4 constant A
    4-4 constant B
    8-9 struct Stack
    11-13 interface Reader
    12-12 method Reader.Read
    15-17 method Stack.Push
    19-19 variable Default
    """,
)
sample(
    "buf.rs",
    """
//! The module.
/// doc
#[inline]
fn f() {}
impl<T> Read for Buf<T> { fn read() {} }
pub struct Buf<T>(T);
mod inner {
    pub enum Mode { Fast, Slow(u8) }
    trait Sink { fn put(&self); }
}
macro_rules! square { () => {}; }
const MAX: u8 = 1; // Not about `g`.
fn g() {}
""",
    """
    2-4 function f
    5-5 impl Buf
    5-5 method Buf::read
    6-6 struct Buf
    7-10 module inner
    8-8 enum inner::Mode
    8-8 constant inner::Mode::Fast
    8-8 constant inner::Mode::Slow
    9-9 interface inner::Sink
    9-9 method inner::Sink::put
    11-11 macro square
    12-12 constant MAX
    13-13 function g
    """,
)
sample(
    "driver.c",
    r"""
#define MAX 1
int x;
static int probe(struct device *);
struct ops { int (*open)(void); int count; } __packed;
typedef struct { int a; } pair_t;
enum { IDLE, BUSY = 2 };
module_init(setup)
/* Finds it. */
static __printf(1, 2) int __init
probe(struct device *dev) __must_hold(lock)
{
#ifdef FAST
	if (a) {
#else
	if (b) {
#endif
		list_for_each(p, head) { call('}'); }
	}
}
EXPORT_SYMBOL(probe);
static const char *names[] __initdata = { "a" };
int old(a, b) int a; int b; { }
#if 0
int dead(void) {}
#endif
#define TWICE(x) \
	(2 * (x))
SYSCALL_DEFINE1(close, int, fd) { }
""",
    """
    1-1 macro MAX
    2-2 variable x
    4-4 struct ops
    4-4 variable ops::open
    5-5 type pair_t
    6-6 constant IDLE
    6-6 constant BUSY
    8-19 function probe
    21-21 variable names
    22-22 function old
    26-27 macro TWICE
    28-28 function SYSCALL_DEFINE1(close, int, fd)
    """,
)
sample(
    "cart.h",
    """
namespace shop {
class Order;
class API Cart final : public Base<int, char> {
  NS_DECL_ISUPPORTS
 public:
  Cart() : items{}, size(0) {}
  ~Cart();
  bool operator==(const Cart&) const { return true; }
  using Id = int;
 private:
  int size;
};
template <class T, class U = int>
std::vector<T> Box<T>::items() const { return {}; }
}
""",
    """
    1-15 module shop
    3-12 class shop::Cart
    6-6 method shop::Cart::Cart
    7-7 method shop::Cart::~Cart
    8-8 method shop::Cart::operator==
    9-9 type shop::Cart::Id
    13-14 method shop::Box::items
    """,
)
sample(
    "Cart.java",
    """
class Cart {
    static final int MAX = 1;
    private int size;
    /** Adds. */
    @Override
    void add(int a) { helper(); }
    void add(String a) throws Error {}
    enum State { OPEN }
    record Line(int n) {}
}
""",
    """
    1-10 class Cart
    2-2 constant Cart.MAX
    4-6 method Cart.add
    7-7 method Cart.add
    8-8 enum Cart.State
    8-8 constant Cart.State.OPEN
    9-9 class Cart.Line
    """,
)
sample(
    "cart.rb",
    """
module Shop
  RATE = 2
  class Cart < Base
    attr_reader :items
    # Whether it is.
    def empty?
      items.none?
    end
    def self.build(a) = new(a)
    def <=>(other); end
  end
end
""",
    """
    1-12 module Shop
    2-2 constant Shop.RATE
    3-11 class Shop.Cart
    4-4 method Shop.Cart.items
    5-8 method Shop.Cart.empty?
    9-9 method Shop.Cart.build
    10-10 method Shop.Cart.<=>
    """,
)
sample(
    "deploy",
    """
#!/usr/bin/env bash
ROOT=/srv
log::info() {
  local level=é
}
function roll-out { LANG=C sort; }
""",
    """
    2-2 constant ROOT
    3-5 function log::info
    6-6 function roll-out
    """,
)
sample(
    "guide.md",
    """
---
title: x
---
# Guide
```sh
# not a heading
```
## Install ##
text

Use
---
more
# End
""",
    """
    4-13 heading Guide
    8-9 heading Guide > Install
    11-13 heading Guide > Use
    14-14 heading End
    """,
)
