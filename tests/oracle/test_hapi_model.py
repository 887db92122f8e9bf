"""`paddle.Model`, borrowed from Paddle's source, against the same on real Paddle."""

import numpy as np
import pytest

import simamp
from simamp import paddle
from tests.support import op_events

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(16, 4)).astype("float32")
LABELS = INPUTS[:, :3].argmax(1)[:, None]
WEIGHTS = [RANDOM.normal(size=shape).astype("float32") for shape in ((4, 8), (8, 3))]


def samples(p, labelled=True):
    class Samples(p.io.Dataset):
        def __getitem__(self, index):
            return (INPUTS[index], LABELS[index]) if labelled else INPUTS[index]

        def __len__(self):
            return len(INPUTS)

    return Samples()


def prepared(p, amp_configs=None):
    with p.utils.unique_name.guard():
        first, second = (p.nn.Linear(*w.shape, p.nn.initializer.Assign(w)) for w in WEIGHTS)
    network = p.nn.Sequential(first, p.nn.ReLU(), second)
    optimizer = p.optimizer.Momentum(
        p.optimizer.lr.ExponentialDecay(0.1, 0.9),
        parameters=network.parameters(),
        grad_clip=p.nn.ClipGradByGlobalNorm(2.0),
    )
    model = p.Model(network)
    model.prepare(optimizer, p.nn.CrossEntropyLoss(), p.metric.Accuracy(), amp_configs)
    return model


def fit(p, model, **arguments):
    """Gives each batch's loss and running accuracy."""
    history = []

    class Keep(p.callbacks.Callback):
        def on_train_batch_end(self, step, logs=None):
            history.append((*logs["loss"], logs["acc"]))

    callbacks = [Keep(), *arguments.pop("callbacks", ())]
    arguments = {"batch_size": 4, "epochs": 2, "shuffle": False, "verbose": 0} | arguments
    with p.utils.unique_name.guard():
        model.fit(samples(p), callbacks=callbacks, **arguments)
    return np.array(history)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_fit_evaluate_and_predict_agree_with_paddle(real, accumulate):
    def results(p):
        model = prepared(p)
        history = fit(p, model, accumulate_grad_batches=accumulate)
        scores = model.evaluate(samples(p), 8, verbose=0)
        (logits,) = model.predict(samples(p, labelled=False), 8, stack_outputs=True, verbose=0)
        (loss,), (accuracy,) = model.train_batch([INPUTS], [LABELS])
        return history, scores["loss"], scores["acc"], logits, loss, accuracy

    for ours, theirs in zip(results(paddle), results(real), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6)


def test_callbacks_log_save_and_stop_as_on_paddle(real, tmp_path, capsys):
    def outcome(p, folder):
        stop = p.callbacks.EarlyStopping("loss", patience=1, min_delta=100)
        arguments = {"eval_data": samples(p), "save_dir": str(folder), "epochs": 5, "verbose": 2}
        history = fit(p, prepared(p), callbacks=[stop], **arguments)
        lines = capsys.readouterr().out.splitlines()
        saved = sorted(path.name for path in folder.iterdir())
        return len(history), saved, [line.split()[0] for line in lines if line]

    ours = outcome(paddle, tmp_path / "ours")
    assert ours == outcome(real, tmp_path / "theirs")
    assert ours[0] < 5 * 4


def test_a_checkpoint_resumes_on_either_paddle(real, tmp_path):
    expected = fit(real, prepared(real))[4:]
    for writer, reader in ((paddle, real), (real, paddle), (paddle, paddle)):
        first, second = prepared(writer), prepared(reader)
        fit(writer, first, epochs=1)
        first.save(f"{tmp_path}/model")
        second.load(f"{tmp_path}/model")
        np.testing.assert_allclose(fit(reader, second, epochs=1), expected, 1e-5, 1e-6)


@pytest.mark.parametrize(("level", "stored_as"), [("O1", "float32"), ("O2", "float16")])
def test_amp_configs_cast_scale_and_resume(real, level, stored_as, tmp_path):
    configs = {"level": level, "init_loss_scaling": 128.0, "custom_black_list": {"relu"}}
    with simamp.simulate("a100"):
        model = prepared(paddle, configs)
        with op_events() as events:
            history = fit(paddle, model, epochs=1)
        model.save(f"{tmp_path}/model")
        later = fit(paddle, model, epochs=1)
    assert {str(p.dtype) for p in model.parameters()} == {f"paddle.{stored_as}"}
    assert model._scaler.state_dict()["scale"] == 128
    forward = {(e.op.label, e.dtype.name) for e in events if e.key.phase == "forward"}
    products = {dtype for label, dtype in forward if "matmul" in label or "linear" in label}
    assert products == {"float16"}
    assert {dtype for label, dtype in forward if label == "relu"} == {"float32"}
    assert {e.key.step for e in events if e.op.label == "momentum_"} == {0, 1, 2, 3}
    exact = fit(real, prepared(real), epochs=1)
    np.testing.assert_allclose(history[:, 0], exact[:, 0], rtol=0.02)
    assert (history[:, 0] != exact[:, 0]).all()
    with simamp.simulate("a100"):
        resumed = prepared(paddle, configs)
        resumed.load(f"{tmp_path}/model", reset_optimizer=level == "O2")
        if level == "O2":
            with pytest.raises(TypeError, match="cannot resume"):
                resumed.load(f"{tmp_path}/model")
            resumed._optimizer.set_state_dict(paddle.load(f"{tmp_path}/model.pdopt"))
        np.testing.assert_array_equal(fit(paddle, resumed, epochs=1), later)


def test_paddles_own_model_cannot_load_master_weights(real, tmp_path):
    def with_master_weights():
        model = prepared(real)
        model.network.to(dtype="bfloat16")
        model._optimizer._multi_precision = True
        return model

    first, second = with_master_weights(), with_master_weights()
    first._optimizer._create_accumulators(first.parameters()[0].block, first.parameters())
    first.save(f"{tmp_path}/model")
    second.load(f"{tmp_path}/model")
    with pytest.raises(AttributeError, match="'tuple' object"):
        second._optimizer._create_accumulators(first.parameters()[0].block, second.parameters())
