"use strict";

// What can be told about Python source without a parser: its statements, and which `def` and `class` hold each.

const STRING_OR_COMMENT =
  /#.*|(?:(?<![\p{L}\p{N}_])([rbuft]{1,2}))?(?:("""|''')(?:\\[^]|[^\\])*?(?:\2|$)|(["'])(?:\\[^]|[^\\\n])*?(?:\3|(?=\n)|$))/giu;
const DEFINITION = /^\s*(?:async\s+)?(def|class)\s+([\p{L}\p{N}_]+)/u;
const NAME = /(?<![.\p{L}\p{N}_])[\p{L}_][\p{L}\p{N}_]*/gu;

/** The lines keep their numbers. Of an f-string, the name at the start of each field stays. */
function withoutStringsAndComments(text) {
  const blank = (part, filler) => part.replace(/[^\n]/g, filler);
  return text.replace(STRING_OR_COMMENT, (found, prefix = "") => {
    if (found.startsWith("#")) {
      return blank(found, " ");
    }
    const hasFields = /[ft]/i.test(prefix);
    const parts = hasFields ? found.split(/(?<=(?<!\{)\{)([\p{L}\p{N}_]*)/u) : [found];
    // A line that ends inside a string gets a mark, since the statement goes on.
    return parts.map((part, index) => (index % 2 ? part : blank(part, '"').replaceAll("\n", "\\\n"))).join("");
  });
}

/** Each has its `first` line, its `lines` of code, the `kind` and `name` that it defines, and its `holder`. */
function statementsOf(text) {
  const statements = [];
  let [brackets, goesOn] = [0, false];
  for (const [number, line] of withoutStringsAndComments(text.replaceAll("\r\n", "\n")).split("\n").entries()) {
    if (brackets > 0 || goesOn) {
      statements.at(-1).lines.push(line);
    } else if (line.trim()) {
      const [, kind, name] = line.match(DEFINITION) ?? [];
      const indent = line.search(/\S/);
      statements.push({ first: number, lines: [line], indent, kind, name, holder: holderAt(indent, statements.at(-1)) });
    }
    brackets = Math.max(brackets + depthOf(line), 0);
    goesOn = line.endsWith("\\");
  }
  return statements;
}

/** The innermost definition that is still open at this indentation, after the statement `previous`. */
function holderAt(indent, previous) {
  let holder = previous;
  while (holder && !(holder.kind && holder.indent < indent)) {
    holder = holder.holder;
  }
  return holder;
}

/** The classes around a line, and then the outermost function, which is how pytest names a test. */
function testAround(text, line) {
  const statements = statementsOf(text);
  const here = statements.findLastIndex(({ first }) => first <= line);
  const statement = here < 0 ? undefined : statements.slice(here).find(({ lines }) => !/^\s*@/.test(lines[0]));
  const around = [];
  for (let each = statement?.kind ? statement : statement?.holder; each; each = each.holder) {
    around.unshift(each);
  }
  const outermost = around.findIndex(({ kind }) => kind === "def");
  const length = outermost < 0 ? around.length : outermost + around[outermost].name.startsWith("test");
  return around.slice(0, length).map(({ name }) => name);
}

/** By name, the last line up to this one that mentions a variable, in the function or module that the line runs in. */
function lastMentions(text, line) {
  const statements = statementsOf(text).filter(({ first }) => first <= line);
  const scope = statements.at(-1)?.holder;
  const own = statements.filter((each) => each === scope || (each.holder === scope && !each.kind));
  const mentions = new Map();
  for (const statement of own) {
    const lines = statement.lines.slice(0, line - statement.first + 1);
    let brackets = 0;
    for (const [offset, code] of lines.entries()) {
      for (const { 0: name, index } of code.matchAll(NAME)) {
        const isKeyword = /^\s*=(?!=)/.test(code.slice(index + name.length)) && brackets + depthOf(code.slice(0, index)) > 0;
        if (statement === scope || !isKeyword) {
          mentions.set(name, statement.first + offset);
        }
      }
      brackets += depthOf(code);
    }
  }
  return mentions;
}

/** How many more brackets it opens than it closes. */
function depthOf(code) {
  return code.split(/[([{]/).length - code.split(/[)\]}]/).length;
}

module.exports = { lastMentions, testAround };
