// Generated from `protocol.rs` by `DUAPL_UPDATE=1 cargo test --lib typescript`.

export type Command = { "do": "look" } | { "do": "step" } | { "do": "next-move" } | { "do": "run" } | { "do": "go-to", round: number, } | { "do": "source", file: number, } | { "do": "earlier", before: [number, number | null], } | Intervention;

export type Intervention = { "do": "type", text: string, } | { "do": "break", file: number, line: number, } | { "do": "edit", world: string, kind: string | null, x: number, y: number,
/**
 * Whether the user has confirmed that the changes of later rounds are discarded.
 */
discardsLaterChanges: boolean, };

export type Look = { module: string, agentFilter: Filter, beliefFilter: Filter, rows: number,
/**
 * Whether the rows are the arrows of the sequence diagram, or the lines of the log.
 */
showsMessages: boolean, logFilter: Filter, topic: Topic | null, onlyThisModule: boolean,
/**
 * The first column and row of a large grid.
 */
corner: [number, number], };

export type Filter = Array<string>;

export type Frame = { title: string,
/**
 * Rises when the files are read again.
 */
edition: number,
/**
 * The number and path of each file.
 */
files: Array<[number, string]>, isLive: boolean, position: Position,
/**
 * Whether the command was a step after which there is no reason to pause.
 */
goesOn: boolean, modules: Array<Overview>, moreModules: number, selected: Overview | null, mind: Array<Item>, worlds: Array<World>, rows: Rows, breakpoints: Array<Place>, answer: Answer, source: Source | null, earlier: Rows | null, };

export type Position = {
/**
 * The number of rounds that are over.
 */
round: number, isInsideRound: boolean, furthest: number,
/**
 * Why no round follows, if none does.
 */
end: string | null,
/**
 * The user's changes, each with the round after which it was made.
 */
changes: Array<[number, string]>, };

export type Overview = { name: string,
/**
 * The number of its ancestors.
 */
depth: number, file: number | null, beliefs: number, goals: number, plans: number, stuck: number, isActive: boolean, hasControl: boolean, };

export type Item = { section: Section, text: string,
/**
 * A belief's predicate, or a plan's number and purpose.
 */
label?: string, status?: string, change?: Change, place?: Place,
/**
 * What to ask `:why` or `:whynot` about it, which is also how events name it.
 */
subject?: string,
/**
 * If it stands for items that are left out, their number.
 */
more?: number, };

export type Section = "beliefs" | "goals" | "plans" | "mail" | "steps";

export type Change = "added" | "removed" | "moved";

export type Place = { file: number, name: string, start: [number, number], end: [number, number], };

export type World = { name: string, drawing: Drawing | null,
/**
 * Its state as text, if it has no drawing.
 */
state: string | null, };

export type Rows = { rows: Array<Row>,
/**
 * The events before this one have not been searched.
 */
before: [number, number | null] | null, };

export type Row = { round: number,
/**
 * The module that it happened in, or where the arrow starts.
 */
module: string,
/**
 * Where the arrow ends.
 */
to?: string, text: string, topic: Topic, isMove: boolean, place?: Place, };

export type Topic = "output" | "problems" | "actions" | "plans" | "beliefs" | "goals" | "messages" | "events" | "modules";

export type Answer = Array<Statement>;

export type Statement = { "kind": "line", text: string, } | { "kind": "problem", text: string, } | { "kind": "finding", text: string, place: Place | null, because: Array<Statement>, };

export type Source = { path: string, text: string, };

export type Drawing = {
/**
 * The number of columns. X runs from 0, to the right.
 */
width: number,
/**
 * The number of rows. Y runs from 0.
 */
height: number,
/**
 * Whether row 0 is at the bottom, not at the top.
 */
y_upwards: boolean,
/**
 * What is on the grid. On one cell, a later thing lies on top.
 */
things: Array<Thing>,
/**
 * What the edit `add(Kind, X, Y)` can add. If there is any, `remove(X, Y)` clears a cell.
 */
addable: Array<Appearance>,
/**
 * Lines to show below the grid.
 */
notes: Array<string>, };

export type Thing = {
/**
 * The column.
 */
x: number,
/**
 * The row.
 */
y: number,
/**
 * Words on this very thing, such as an agent's name.
 */
label?: string,
/**
 * The kind, such as `bomb` or `agent`.
 */
kind: string,
/**
 * The character that stands for it.
 */
symbol: string,
/**
 * Its colour.
 */
colour: Colour, };

export type Appearance = {
/**
 * The kind, such as `bomb` or `agent`.
 */
kind: string,
/**
 * The character that stands for it.
 */
symbol: string,
/**
 * Its colour.
 */
colour: Colour, };

export type Colour = "army" | "blue" | "gray" | "green" | "orange" | "pink" | "purple" | "red" | "teal" | "yellow";
