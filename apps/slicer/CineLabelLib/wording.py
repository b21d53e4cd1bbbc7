"""The logic's state in words. Frames count from 0, as Slicer's slice offset does."""

from __future__ import annotations

from CineLabelLib.logic import Logic


def answer(logic: Logic) -> str:
    result, lines = logic.result or {}, []
    if not logic.open:
        return ""
    if logic.landmarks and (logic.edited or result.get("status") != "measured"):
        lines += [f"{name}: {length}" for name, length in logic.landmarks.lengths().items()]
        lines += [logic.cine["reason"] or ""]
    for name, length in {} if logic.edited else result.get("measurements", {}).items():
        interval = " (90%: {:.1f} to {:.1f})".format(*length["interval"]) if length["interval"] else ""
        lines.append(f"{name}: {length['value']:.1f} {length['unit']}{interval} on frame {length['frame']}")
    if logic.edited:
        lines.append("Edited, and not saved yet.")
    elif result:
        verdict = {"declined": "Declined. ", "absent": "Absent. "}.get(result["status"], "")
        lines += [verdict + (result["reason"] or ""), "Draft model: checked on few patients." * result["draft"]]
    return "\n".join(filter(None, lines))


def learning(logic: Logic) -> str:
    if not logic.info:
        return ""
    counts, task, stats = logic.info["datastore"], logic.tasks[logic.task], logic.info["train_stats"][logic.task]
    lines, metrics = [f"{counts['tasks'][logic.task]} of {counts['total']} cines are labelled."], stats["metrics"]
    lines.append(f"Model {task['version']}." if task["version"] else "No model yet: five labels start one.")
    if "mtiou" in metrics:
        lines.append(f"On held-out patients its clips overlap the labels by {metrics['mtiou']:.0f}%.")
    elif "mae" in metrics:
        unit = task["unit"] or "(mm, or px without a scale)"
        lines.append(f"On held-out patients it is off by {metrics['mae']:.1f} {unit}.")
    if stats["training"]:
        lines.append(f"Training: {stats['epoch'] / stats['total_epochs']:.0%}")
    return "\n".join(lines)
