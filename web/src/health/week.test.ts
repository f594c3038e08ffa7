import { expect, test } from "vitest";
import { getTotalCount, getWeekDays } from "./week";

const NOW = Date.parse("2026-06-02T00:30:00Z");
const createDay = (date: string) => ({ date, succeeded: 2, failed: 1, held: 0, pending: 0 });

test("days without deliveries are included with zero counts", () => {
  const week = getWeekDays({ days: [createDay("2026-06-02"), createDay("2026-05-28")] }, NOW);
  expect(week[0]?.date).toBe("2026-05-27");
  expect(week.map(getTotalCount)).toEqual([0, 3, 0, 0, 0, 0, 3]);
});

test("the partial eighth date is included when it has deliveries", () => {
  expect(getWeekDays({ days: [createDay("2026-05-26")] }, NOW).map(getTotalCount)).toEqual([3, 0, 0, 0, 0, 0, 0, 0]);
});
