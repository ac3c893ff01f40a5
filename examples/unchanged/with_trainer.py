"""Teaches a tiny BERT which of two tokens is the more frequent, with Hugging Face's Trainer."""

import argparse
from typing import Any

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("--learning_rate", type=float, required=True)
parser.add_argument("--output_dir", required=True)
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--examples", type=int, default=2048)
options = parser.parse_args()
torch.manual_seed(0)


def examples(count: int) -> list[dict[str, torch.Tensor]]:
    texts = torch.randint(1, 5, (count, 15))
    return [{"input_ids": t, "labels": ((t == 1).sum() > (t == 2).sum()).long()} for t in texts]


def accuracy(result: Any) -> dict[str, float]:
    return {"accuracy": float((result.predictions.argmax(-1) == result.label_ids).mean())}


config = BertConfig(
    vocab_size=5, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
)
arguments = TrainingArguments(
    options.output_dir,
    learning_rate=options.learning_rate,
    num_train_epochs=options.epochs,
    per_device_train_batch_size=16,
    per_device_eval_batch_size=128,
    eval_strategy="epoch",
    logging_strategy="epoch",
    save_strategy="no",
    report_to=["tensorboard"],
)
trainer = Trainer(
    BertForSequenceClassification(config),
    arguments,
    train_dataset=examples(options.examples),
    eval_dataset=examples(256),
    compute_metrics=accuracy,
)
trainer.train()
trainer.save_state()
