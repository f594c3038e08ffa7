// Lossless JSON handling. `JSON.parse` would round 9007199254740993 and move the key "2" ahead of "b".

import { createScanner, parseTree, type Node, type ParseError } from "jsonc-parser";

export interface Token {
  kind: "key" | "string" | "literal" | "punctuation";
  text: string;
}

/** The maximum indentation depth, which bounds the output size for deeply nested JSON. */
const MAX_INDENT = 40;

/** Returns the syntax tree of `json`, or undefined if it is not strict JSON. */
export function parseStrictJson(json: string): Node | undefined {
  const errors: ParseError[] = [];
  const tree = parseTree(json, errors, { disallowComments: true });
  return errors.length === 0 ? tree : undefined;
}

export function getSourceText(node: Node, json: string): string {
  return json.slice(node.offset, node.offset + node.length);
}

export function getEntries(object: Node): [string, Node][] {
  return (object.children ?? []).map((property) => {
    const [key, value] = property.children as [Node, Node];
    return [key.value as string, value];
  });
}

/** Splits `json` into tokens with pretty-printing whitespace added. The tokens' own text is unchanged. */
export function formatTokens(json: string): Token[] {
  const lexemes = scanLexemes(json);
  let depth = 0;
  const createLineBreak = () => "\n" + "  ".repeat(Math.min(depth, MAX_INDENT));
  return lexemes.map((lexeme, index) => {
    const [before, after] = [lexemes[index - 1], lexemes[index + 1]];
    if (isOpeningBracket(lexeme)) {
      depth += 1;
      return { kind: "punctuation", text: isClosingBracket(after) ? lexeme : lexeme + createLineBreak() };
    }
    if (isClosingBracket(lexeme)) {
      depth -= 1;
      return { kind: "punctuation", text: isOpeningBracket(before) ? lexeme : createLineBreak() + lexeme };
    }
    if (lexeme === ",") return { kind: "punctuation", text: lexeme + createLineBreak() };
    if (lexeme === ":") return { kind: "punctuation", text: ": " };
    if (after === ":") return { kind: "key", text: lexeme };
    return { kind: lexeme.startsWith('"') ? "string" : "literal", text: lexeme };
  });
}

export function formatJson(json: string): string {
  return formatTokens(json).reduce((text, token) => text + token.text, "");
}

/** Returns the members of the object in `json`, or an empty array if `json` is not a valid object. */
export function parseMembers(json: string): [string, Node][] {
  const tree = parseStrictJson(json);
  return tree?.type === "object" ? getEntries(tree) : [];
}

function scanLexemes(json: string): string[] {
  const scanner = createScanner(json, true);
  const lexemes = [];
  for (scanner.scan(); scanner.getTokenLength() > 0; scanner.scan()) {
    lexemes.push(json.slice(scanner.getTokenOffset(), scanner.getPosition()));
  }
  return lexemes;
}

const isOpeningBracket = (lexeme?: string) => lexeme === "{" || lexeme === "[";
const isClosingBracket = (lexeme?: string) => lexeme === "}" || lexeme === "]";
