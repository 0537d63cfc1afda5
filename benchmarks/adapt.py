"""A new vineyard: adapted on one camera, and measured on another."""

from benchmarks.measures import DATA, OUT, print_table, seconds
from vine_seg_ros import Pipeline
from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.import_labels import import_labels
from vine_seg_ros.evaluation.pipeline_scores import score_pipeline
from vine_seg_ros.evaluation.views import shifted_views
from vine_seg_ros.frames.drawing import contact_sheet, draw_instances
from vine_seg_ros.training.adapt.adapt import adapt as adapt_model
from vine_seg_ros.training.settings import AdaptSettings

VIEWS = 8


def adapt():
    """Score each model at its own threshold, and draw sheets for counting its boxes on posts."""
    model, project = OUT / "adapted", OUT / "camera_a"
    if not model.exists():
        import_labels(project, DATA / "new_vineyard" / "camera_a.json")
        took = seconds(adapt_model, project, model, AdaptSettings())
        print(f"Adapting took {took / 60:.1f} minutes.")
    other, rows = read_labels(DATA / "new_vineyard" / "camera_b.json"), []
    for name, pipeline in (("shipped", Pipeline.load()), ("adapted", Pipeline.load(model))):
        views = shifted_views(other.images, VIEWS)
        boxes, mask_iou = score_pipeline(pipeline, views, other.categories)
        figures = boxes.rates()["recall"], mask_iou, len(boxes.false) / boxes.objects
        rows.append([name, *(f"{each:.2f}" for each in figures)])
        pictures = [
            draw_instances(image, pipeline(image), 480)
            for image, _ in shifted_views(other.images, VIEWS)
        ]
        write_image(OUT / f"{name}-camera_b.jpg", contact_sheet(pictures, 480, VIEWS))
    header = ["model", "recall", "mask IoU", "other boxes a view"]
    print_table(f"{boxes.objects} shifted, scaled and flipped views of camera_b.", header, rows)
