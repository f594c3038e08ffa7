import { expect, test } from "vitest";
import { validateProjects, splitProjects, addProjectsToFilter } from "./projects";

const PROJECT_ID = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const OTHER_PROJECT_ID = "0b9f4c52-8d17-4e3a-b6a0-2f5c7e91d384";

test("project ids and links round-trip through the filter's project_id member", () => {
  const input = ` ${PROJECT_ID.toUpperCase()}、https://tracker.test/tenants/${PROJECT_ID}/projects/${OTHER_PROJECT_ID}/board\r\n${PROJECT_ID}`;
  const filter = addProjectsToFilter('{"n":[9007199254740993]}', input);
  expect(filter).toBe(`{"project_id":["${PROJECT_ID}","${OTHER_PROJECT_ID}"],"n":[9007199254740993]}`);
  expect(splitProjects(filter)).toEqual({ projects: [PROJECT_ID, OTHER_PROJECT_ID], rest: '{"n":[9007199254740993]}' });
  expect(addProjectsToFilter(null, " ")).toBeNull();
});

test("a project_id that would not round-trip stays in the filter", () => {
  const filter = `{"project_id":["${PROJECT_ID.toUpperCase()}"]}`;
  expect(splitProjects(filter)).toEqual({ projects: [], rest: filter });
  expect(validateProjects(OTHER_PROJECT_ID, filter)).toBe("twice");
});

test.each(["Marketing", PROJECT_ID.slice(1), `https://tracker.test/tenants/${PROJECT_ID}`])(
  "%s is rejected as not_a_project",
  (input) => {
    expect(validateProjects(`${OTHER_PROJECT_ID} ${input}`, null)).toBe("not_a_project");
  },
);
