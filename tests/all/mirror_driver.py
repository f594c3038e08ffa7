"""Calls `apply_event` with shuffled and duplicated events. The test prepends the manual's sample, which defines it."""

import random
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
FIELDS = ["title", "status", "priority", "hard_deadline"]
SEED_COUNT = 500

apply_event: Callable[[Json, Json, int], None]


def generate_events(rng: random.Random) -> tuple[list[Json], Json]:
    """Returns 100 events generated with `rng`, oldest first, and the resulting tasks by id."""
    events: list[Json] = []
    tasks: Json = {}
    for step in range(100):
        if not tasks or rng.random() < 0.15:
            task = {"id": f"task-{step}"} | dict.fromkeys(FIELDS, "first")
            tasks[task["id"]] = task | {"archived": False, "exists": True}
            events.append({"event": "task.created", "task": task})
            continue
        task_id = rng.choice(list(tasks))
        [name] = rng.choices(["task.updated", "task.archived", "task.deleted", "comment.created"], [12, 3, 1, 2])
        event: Json = {"event": name, "task_id": task_id}
        if name == "task.updated":
            new_values = {field: rng.choice([None, step]) for field in rng.sample(FIELDS, rng.randint(1, 2))}
            event["changes"] = [{"field": field, "new_value": value} for field, value in new_values.items()]
            tasks[task_id] |= new_values
        elif name == "task.archived":
            event["event"] = "task.unarchived" if tasks[task_id]["archived"] else name
            tasks[task_id]["archived"] ^= True
        elif name == "task.deleted":
            del tasks[task_id]
        events.append(event)
    return events, tasks


def check_mirror(seed: int) -> None:
    rng = random.Random(seed)
    events, expected = generate_events(rng)
    numbered = list(enumerate(events))
    shuffled_with_duplicates = numbered + rng.choices(numbered, k=30)
    rng.shuffle(shuffled_with_duplicates)
    late_replay = numbered[:40]
    test_event = (0, {"event": "task.created", "test": True, "task": {"id": "example"}})

    mirror: Json = {}
    for sequence, event in [*shuffled_with_duplicates, *late_replay, test_event]:
        apply_event(mirror, event, sequence)  # noqa: F821
    values = {task_id: {name: value for name, (_, value) in fields.items()} for task_id, fields in mirror.items()}
    assert {task_id: task for task_id, task in values.items() if task.get("exists")} == expected, f"seed {seed}"


for seed in range(SEED_COUNT):
    check_mirror(seed)
print(SEED_COUNT, "copies are right")
