"""Fits a small network to a made-up function, with Lightning and all its defaults."""

import argparse

import pytorch_lightning as lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--examples", type=int, default=4096)
options = parser.parse_args()
torch.manual_seed(0)


class Regressor(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = torch.nn.Sequential(
            torch.nn.Linear(4, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)
        )

    def loss(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.loss(batch)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("val_loss", self.loss(batch))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), options.lr)


def batches(count: int) -> DataLoader:
    inputs = torch.randn(count, 4)
    return DataLoader(TensorDataset(inputs, inputs.sin().sum(1, keepdim=True)), batch_size=16)


trainer = lightning.Trainer(max_epochs=options.epochs, enable_checkpointing=False)
trainer.fit(Regressor(), batches(options.examples), batches(256))
