"""An exported training step computes what the step did, and leaves the user's state as it was."""

import copy

import pytest
import torch
import torch.nn.functional as F
from exported import assert_same, reference_result
from torch import nn

from fuseproof import export

pytestmark = pytest.mark.filterwarnings("ignore:.*holds as a constant")


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(7, 4), nn.LayerNorm(4)
        self.hidden, self.batch_norm, self.out = nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.Linear(6, 3)

    def forward(self, tokens):
        x = self.norm(self.embedding(tokens))
        x = F.gelu((x @ x.transpose(1, 2)).softmax(-1) @ x).mean(1)
        return self.out(self.batch_norm(self.hidden(x)).relu())


LOSSES = {"cross entropy": F.cross_entropy, "mse": lambda y, labels: F.mse_loss(y, F.one_hot(labels, 3).float())}
OPTIMIZERS = {
    "sgd": lambda params: torch.optim.SGD(params, lr=0.1, momentum=0.9),
    "adamw": lambda params: torch.optim.AdamW(params, lr=0.1, eps=1e-3),
    "foreach": lambda params: torch.optim.AdamW(params, lr=0.1, eps=1e-3, foreach=True),
}


def state_of(model, optimizer):
    gradients = [param.grad for param in model.parameters()]
    return model.state_dict(), gradients, optimizer.state_dict()["state"]


@pytest.mark.parametrize(
    ("loss", "kind", "earlier_steps"),
    [("cross entropy", "sgd", 0), ("mse", "adamw", 0), ("cross entropy", "foreach", 1)],
)
def test_a_training_step(loss, kind, earlier_steps, fuseproof, tmp_path):
    torch.manual_seed(0)
    model = Classifier()
    optimizer = OPTIMIZERS[kind](model.parameters())

    def step(tokens, labels, *_):
        optimizer.zero_grad()
        value = LOSSES[loss](model(tokens), labels)
        value.backward()
        optimizer.step()
        return value

    batch = torch.randint(7, (5, 3)), torch.tensor([0, 2, 1, 1, 0])
    for _ in range(earlier_steps):
        step(*batch)
    before, old_gradients = copy.deepcopy(state_of(model, optimizer)), state_of(model, optimizer)[1]
    # They are passed only to fix their places among the inputs.
    inputs = (*batch, *model.parameters(), *model.buffers())
    result = reference_result(step, inputs, fuseproof, tmp_path)
    torch.testing.assert_close(state_of(model, optimizer), before, rtol=0, atol=0)
    assert all(param.grad is old for param, old in zip(model.parameters(), old_gradients, strict=True))

    value = step(*batch)
    assert_same(inputs, result["inputs"][: len(inputs)])
    moments = [x for state in optimizer.state.values() for x in state.values()] if earlier_steps == 0 else []
    assert_same([value, *(param.grad for param in model.parameters()), *moments], result["outputs"])
    assert fuseproof("check", "case.fuse")[1]["verdict"] == "pass"


def test_a_gradient_accumulates_in_the_case_and_not_in_the_users_tensor(fuseproof, tmp_path):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    x.grad = torch.tensor([10.0, 20.0])
    result = reference_result(lambda x: (x * x).sum().backward(), x, fuseproof, tmp_path)
    assert x.grad.tolist() == [10, 20]
    assert [each["values"] for each in result["inputs"]] == [[1, 2], [12, 24]]


def test_a_leaf_behind_an_argument_gets_no_gradient(fuseproof, tmp_path):
    leaf = torch.tensor([1.0, 2.0], requires_grad=True)
    result = reference_result(lambda y: (loss := (y * y).sum()).backward() or loss, leaf + 1, fuseproof, tmp_path)
    assert leaf.grad is None
    assert result["outputs"][0]["values"] == [13]


def test_a_cache_gets_no_history(tmp_path):
    weight, whole, base = torch.ones(2, requires_grad=True), torch.zeros(2), torch.zeros(3, 2)
    row = base[1]

    def function(whole, row):
        whole.copy_(weight * 2)
        row.copy_(weight * 3)

    export(function, (whole, row))
    assert [(x.requires_grad, x.grad_fn, x.sum().item()) for x in (whole, row, base)] == [(False, None, 0)] * 3
    row += 1
    assert base.sum() == 2
