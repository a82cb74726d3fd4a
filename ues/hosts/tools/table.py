"""Every helper tool. A description is sent with each request, so it says only what it must."""

from typing import Any

from ues.errors import UesError, suggestion
from ues.hosts.tools import code, evidence, media, pages, planning, work
from ues.hosts.tools.tool import Tool

TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "evidence_get",
        "Read what was cut from an output marked UES_EVIDENCE_REF: "
        "the lines around the text `find`, or a page from byte `start`.",
        evidence.Fetch,
        evidence.evidence_get,
    ),
    Tool("task_policy", "Risk, mode and budget for a task.", planning.Text, planning.task_policy),
    Tool(
        "capability_requirements",
        "What a model needs for a task.",
        planning.Text,
        planning.capability_requirements,
    ),
    Tool("semantic_search", "Find the code that a task needs.", code.Search, code.semantic_search),
    Tool("references", "Lines that use a symbol.", code.Symbol, code.references),
    Tool("view_file", "Numbered lines of a file.", code.View, code.view_file),
    Tool("visual_geometry", "Check boxes against a spec.", pages.Geometry, pages.visual_geometry),
    Tool("visual_compare", "Compare two PNGs.", pages.Comparison, pages.visual_compare),
    Tool("ui_layout", "Find overflow and overlap in boxes.", pages.Layout, pages.ui_layout),
    Tool("ui_tokens", "Design tokens in CSS.", pages.Stylesheet, pages.ui_tokens),
    Tool("browser_plan", "Steps to check a page.", pages.Visit, pages.browser_plan),
    Tool(
        "browser_inspect",
        "Open a local URL or HTML file; save its boxes and a screenshot.",
        pages.Inspection,
        pages.browser_inspect,
        seconds=300,
    ),
    Tool("task_graph", "Validate a plan file.", planning.Graph, planning.task_graph),
    Tool("workflow_plan", "Schedule a plan in waves.", planning.Waves, planning.workflow_plan),
    Tool("work_status", "The state of a work item.", work.Item, work.work_status),
    Tool("context_pack", "What a work item's task needs.", work.Task, work.context_pack),
    Tool("recover_task", "Free a stale task.", work.Recovery, work.recover_task, read_only=False),
    Tool(
        "cancel_task", "Stop a running task.", work.Cancellation, work.cancel_task, read_only=False
    ),
    Tool(
        "dispatch_task",
        "Run an approved plan's task in a fresh executor, and verify it.",
        work.Dispatch,
        work.dispatch_task,
        read_only=False,
        seconds=4 * 3600,
    ),
    Tool(
        "perceive",
        "Ask another model about media (path or URL) that you cannot see or hear.",
        media.Questions,
        media.perceive,
        read_only=False,
        seconds=900,
    ),
)


def tool_named(name: str) -> Tool[Any]:
    tools = {tool.name: tool for tool in TOOLS}
    if name not in tools:
        raise UesError(f"unknown tool {name!r:.60}{suggestion(name, tools)}")
    return tools[name]
