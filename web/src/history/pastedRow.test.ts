import { expect, test } from "vitest";
import { extractSearchText } from "./pastedRow";

test.each([
  [" #42 CSV 出力 ", "#42 CSV 出力"],
  ["成功\tタスクの作成 task.created #42 CSV 出力\tHTTP 200\t10:00", "task.created #42 CSV 出力"],
  ["タスクの作成 task.created タスク 3f2b8c1e", "task.created 3f2b8c1e"],
  ["タスク 3f2b8c1e", "3f2b8c1e"],
  ["#42 CSV プロジェクト 7c9e6679", "#42 CSV 7c9e6679"],
  ["タスクの作成", "タスクの作成"],
  ["タスク 一覧", "タスク 一覧"],
])("the search text for %s is %s", (input, expected) => {
  expect(
    extractSearchText(input, { events: [["task.created", "タスクの作成"]], prefixes: ["タスク ", "プロジェクト "] }),
  ).toBe(expected);
});
