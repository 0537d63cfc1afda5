"""A new vineyard: adapted on one camera, and measured on another."""

from benchmarks.measures import DATA, OUT, print_table, seconds
from vine_seg_ros import Pipeline
from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.import_labels import import_labels
from vine_seg_ros.evaluation.trial import run_trial, shifted_views
from vine_seg_ros.frames.drawing import contact_sheet, draw_instances
from vine_seg_ros.training.adapt import adapt as workflow
from vine_seg_ros.training.settings import AdaptSettings

VIEWS = 8


def adapt():
    """At each model's own threshold. The sheets are for counting boxes on posts by eye."""
    model, project = OUT / "adapted", OUT / "camera_a"
    if not model.exists():
        import_labels(project, DATA / "new_vineyard" / "camera_a.json")
        took = seconds(workflow.adapt, project, model, AdaptSettings())
        print(f"Adapting took {took / 60:.1f} minutes.")
    other, rows = read_labels(DATA / "new_vineyard" / "camera_b.json"), []
    for name, pipeline in (("shipped", Pipeline.load()), ("adapted", Pipeline.load(model))):
        trial = run_trial(pipeline, shifted_views(other.images, VIEWS), other.categories)
        figures = trial.figures()
        shown = (f"{figures[each]:.2f}" for each in ("recall", "mask IoU"))
        rows.append([name, *shown, f"{(~trial.hits).sum() / trial.objects:.2f}"])
        pictures = [
            draw_instances(image, pipeline(image), 480)
            for image, _ in shifted_views(other.images, VIEWS)
        ]
        write_image(OUT / f"{name}-camera_b.jpg", contact_sheet(pictures, 480, VIEWS))
    header = ["model", "recall", "mask IoU of those found", "other boxes a view"]
    print_table(f"{trial.objects} shifted, scaled and flipped views of camera_b.", header, rows)
