from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class TeamState(TypedDict):
    topic: str
    notes: list
    report: str


class CompanyState(TypedDict):
    topic: str
    report: str
    verdict: str


team = StateGraph(TeamState)
team.add_node("search", lambda s: {"notes": [f"fact about {s['topic']}"]})
team.add_node("write", lambda s: {"report": s["notes"][0].title()})
team.add_edge(START, "search")
team.add_edge("search", "write")
research_team = team.compile()


def call_team(state: CompanyState):
    return research_team.invoke(state)  # has "notes" too, which the company does not want


def review(state: CompanyState):
    again = research_team.invoke({"topic": "cats"})
    return {**again, "verdict": f"{state['report']} or {again['report']}"}


company = StateGraph(CompanyState)
company.add_node(call_team)
company.add_node(review)
company.add_edge(START, "call_team")
company.add_edge("call_team", "review")
company.add_edge("review", END)
graph = company.compile()

if __name__ == "__main__":
    print(graph.invoke({"topic": "owls"}))
