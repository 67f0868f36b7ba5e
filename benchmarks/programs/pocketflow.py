"""The loop on PocketFlow, which has no reducers, checks or storage."""

from pocketflow import Flow, Node


def loop(steps):
    class Work(Node):
        def prep(self, shared):
            return shared["count"]

        def exec(self, count):
            return count + 1

        def post(self, shared, before, count):
            shared["count"] = count
            return "work" if count < steps else "end"

    work = Work()
    work.next(work, "work")
    work.next(Node(), "end")
    flow = Flow(start=work)

    def run():
        shared = {"count": 0}
        flow.run(shared)
        return shared

    return run
