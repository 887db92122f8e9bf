"""A tiny COCO data set and a config for PaddleDetection."""

import json

import yaml

from tests.suites.projects import SIZE, write_config, write_samples

CLASSES = 2


def write_coco(folder):
    images, annotations = [], []

    def annotate(index, box):
        top, left, bottom, right = box
        width, height = right - left, bottom - top
        images.append({"id": index, "file_name": f"{index}.png", "width": SIZE, "height": SIZE})
        annotations.append({
            "id": index + 1, "image_id": index, "category_id": index % CLASSES, "iscrowd": 0,
            "bbox": [left, top, width, height], "area": width * height,
        })  # fmt: skip
        return index % CLASSES

    write_samples(folder, annotate)
    categories = [{"id": index, "name": f"class {index}"} for index in range(CLASSES)]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(coco))


def object_detection(root):
    """The checkout's own PP-YOLOE+, on small images, for one epoch with each of its assigners."""
    write_coco(root / "tiny")
    readers = yaml.safe_load((root / "configs/ppyoloe/_base_/ppyoloe_plus_reader.yml").read_text())
    train, evaluate = readers["TrainReader"], readers["EvalReader"]
    train["batch_size"] = 2
    train["batch_transforms"][0]["BatchRandomResize"]["target_size"] = [SIZE + 32, 2 * SIZE]
    evaluate["sample_transforms"][1]["Resize"]["target_size"] = [SIZE, SIZE]
    data = {"dataset_dir": "tiny", "image_dir": ".", "anno_path": "coco.json"}
    # An untrained head scores under the usual threshold, which would leave nothing to evaluate.
    head = {"static_assigner_epoch": 1, "nms": {"score_threshold": 0.001, "keep_top_k": 20}}
    config = {
        "_BASE_": ["configs/ppyoloe/ppyoloe_plus_crn_s_80e_coco.yml"],
        "pretrain_weights": None, "num_classes": CLASSES, "epoch": 2, "log_iter": 1,
        "eval_size": [SIZE, SIZE], "PPYOLOEHead": head,
        "TrainDataset": data, "EvalDataset": dict(data),
        "TrainReader": train, "EvalReader": evaluate,
    }  # fmt: skip
    for place in ("gpu", "xpu"):
        chosen = {"use_gpu": place == "gpu", "use_xpu": place == "xpu"}
        write_config(root / f"tiny_{place}.yml", config | chosen)
    return ["-c", "tiny_{place}.yml", "--amp", "--eval", "-o", "save_dir=out/{device}"]
