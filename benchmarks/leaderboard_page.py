"""Regenerate the tables and the figure of docs/leaderboard.md from the shipped results."""

from pathlib import Path

from bandit_gym.experiments.leaderboard.figure import create_leaderboard_figure
from bandit_gym.experiments.leaderboard.report import build_ranking_rows, format_rank
from bandit_gym.experiments.leaderboard.results import LeaderboardResults
from bandit_gym.experiments.leaderboard.scores import CONTEXT_VECTORS, OVERALL, compute_rankings
from bandit_gym.experiments.reports.tables import format_with_interval
from bandit_gym.reporting.markdown import format_markdown_table

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
START_MARKER = "<!-- results -->"
END_MARKER = "<!-- /results -->"
FEATURED_AGENT = "AdaptiveTransfer"


def format_results_section(results, rankings):
    """Return the Markdown that goes between the two markers."""

    def format_ranking(name):
        rows = build_ranking_rows(rankings[name], results)
        return format_markdown_table({k: v for k, v in row.items() if k != "Given"} for row in rows)

    family_rows = [build_family_row(name, rankings[name], results) for name in results.families]
    return "\n\n".join(
        [
            "![Each agent's regret, overall and in each family](images/leaderboard.png)",
            "### Families with context vectors",
            format_ranking(CONTEXT_VECTORS),
            "### All families",
            format_ranking(OVERALL),
            "### Each family",
            format_markdown_table(family_rows),
        ]
    )


def build_family_row(family, scores, results):
    """Return a table row that compares `FEATURED_AGENT` with the best other agents in `family`."""

    def format_best_agent(origin):
        for score in scores:
            info = results.agent_infos[score.label]
            if score.label != FEATURED_AGENT and info.origin == origin:
                known = ", ".join(info.known_parameters)
                suffix = f", given {known}" if known else ""
                return f"{format_with_interval(score.regret, '.1%')} {score.label}{suffix}"
        return ""

    row = {"Family": family, f"{FEATURED_AGENT}'s rank": "", "Its regret": ""}
    for rank, score in enumerate(scores, 1):
        if score.label == FEATURED_AGENT:
            row[f"{FEATURED_AGENT}'s rank"] = f"{format_rank(rank, score)} of {len(scores)}"
            row["Its regret"] = format_with_interval(score.regret, ".1%")
    row["Best baseline"] = format_best_agent("zoo")
    row["Best external agent"] = format_best_agent("outside")
    return row


def main():
    results = LeaderboardResults.load()
    rankings = compute_rankings(results)
    create_leaderboard_figure(results, rankings).savefig(DOCS_DIRECTORY / "images/leaderboard.png")
    page_path = DOCS_DIRECTORY / "leaderboard.md"
    text = page_path.read_text("utf-8")
    prefix = text.partition(START_MARKER)[0]
    suffix = text.partition(END_MARKER)[2]
    section = format_results_section(results, rankings)
    page_path.write_text(f"{prefix}{START_MARKER}\n{section}\n{END_MARKER}{suffix}", "utf-8")


if __name__ == "__main__":
    main()
