"""The suites' own wheels, unedited, through training, evaluation and saving a checkpoint.

The wheels hold no trainer script, so these tests bring one. `tools/suites.py` runs the checkouts'.
"""

import pytest

from tests.support import run_simamp, write

pytestmark = pytest.mark.suites

SEGMENTATION = """
    import argparse
    import paddle
    from paddleseg.core import infer, train
    from paddleseg.cvlibs import Config, SegBuilder

    parser = argparse.ArgumentParser()
    for name in ("config", "precision", "device", "save_dir"):
        parser.add_argument(f"--{name}")
    options, _ = parser.parse_known_args()
    paddle.set_device(options.device)
    config = Config(options.config)
    parts = SegBuilder(config)
    train(
        parts.model, parts.train_dataset, None, parts.optimizer, options.save_dir,
        config.iters, config.batch_size, save_interval=6, losses=parts.loss,
        test_config=config.test_config, precision=options.precision,
    )
    # This release's metrics join 0-D tensors, which Paddle 3 refuses, so only its inference runs.
    parts.model.eval()
    with paddle.no_grad():
        infer.inference(parts.model, paddle.to_tensor(parts.val_dataset[0]["img"][None]))
"""
CLASSIFICATION = """
    import sys
    import paddle
    import paddleclas
    from paddle.vision import datasets, transforms

    steps = transforms.Compose([transforms.RandomResizedCrop(48), transforms.ToTensor()])
    images = datasets.ImageFolder("tiny", transform=steps)
    model = paddleclas.ResNet18(class_num=5)
    optimizer = paddle.optimizer.Momentum(0.001, parameters=model.parameters(), weight_decay=1e-4)
    scaler, labels = paddle.amp.GradScaler(init_loss_scaling=128), paddle.to_tensor([[0], [3]])
    for (batch,) in paddle.io.DataLoader(images, batch_size=2, shuffle=True, num_workers=2):
        with paddle.amp.auto_cast(use_promote=False):
            loss = paddle.nn.functional.cross_entropy(model(batch), labels)
        scaler.scale(loss).backward()
        scaler.minimize(optimizer, loss)
        optimizer.clear_grad()
    model.eval()
    paddle.metric.accuracy(model(batch), labels)
    paddle.save(model.state_dict(), f"{sys.argv[1]}/model.pdparams")
"""


@pytest.fixture
def projects():
    pytest.importorskip("yaml")
    from tests.suites import projects

    return projects


def record_and_check(root, script, arguments):
    write(root / "tools/train.py", script)
    record = ["record", "tools/train.py", "--device", "a100,xpu2", "-j2", "--", *arguments]
    for command in (record, ["check", "-j2"]):
        result = run_simamp(*command, cwd=root)
        assert result.returncode == 0, result.stdout + result.stderr
    for device in ("a100", "xpu2"):
        golden = (root / f"golden/train/{device}.jsonl").read_text()
        assert '"paddle_source":"3.3.1"' in golden
        assert '"op":"conv2d_grad","dtype":"float16"' in golden
        assert '"op":"momentum_"' in golden
        assert list((root / "out" / device).rglob("model.pdparams"))


def test_paddleclas(projects, tmp_path):
    projects.classification(tmp_path)
    record_and_check(tmp_path, CLASSIFICATION, ["out/{device}"])


def test_paddleseg(projects, tmp_path):
    # Keep every pixel: this release picks hard ones with a float plus an int, which Paddle refuses.
    arguments = projects.segmentation(tmp_path, min_kept=130_000)
    record_and_check(tmp_path, SEGMENTATION, arguments)
