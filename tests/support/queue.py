"""A queue in memory, on a test's own clock."""

from datetime import timedelta

from collector.model.task import Task


class MemoryQueue:
    def __init__(self, clock, longest_delay_seconds=900):
        self._clock = clock
        self.longest_delay_seconds = longest_delay_seconds
        self.waiting = []
        self.refuses = lambda task: False

    def send(self, tasks):
        for task, delay in tasks:
            assert 0 <= delay <= self.longest_delay_seconds
            if not self.refuses(task):
                self.waiting.append((self._clock() + timedelta(seconds=delay), Task.load(task.dump())))
        return {task.id: "refused" for task, _ in tasks if self.refuses(task)}

    def take_all(self):
        tasks, self.waiting = [task for _, task in sorted(self.waiting, key=lambda each: each[0])], []
        return tasks
