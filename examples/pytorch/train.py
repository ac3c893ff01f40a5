"""An ordinary DistributedDataParallel script, which knows nothing of berth.

It runs the same under `torchrun --nproc-per-node 2 train.py`. The data is generated.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--save", help="a file for the trained weights")
options = parser.parse_args()

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

torch.manual_seed(0)
points = torch.randn(2048, 2)
is_inside_circle = (points.norm(dim=1) < 1.2).long()
data = TensorDataset(points, is_inside_circle)
sampler = DistributedSampler(data)

network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2)).to(device)
model = nn.parallel.DistributedDataParallel(network)
optimiser = torch.optim.SGD(model.parameters(), lr=options.lr, momentum=0.9)

for epoch in range(options.epochs):
    sampler.set_epoch(epoch)
    for inputs, labels in DataLoader(data, batch_size=128, sampler=sampler):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device)).backward()
        optimiser.step()

if dist.get_rank() == 0:
    guesses = network(points.to(device)).argmax(dim=1).cpu()
    print(f"accuracy {(guesses == is_inside_circle).float().mean():.3f}")
    if options.save:
        torch.save(network.state_dict(), options.save)
dist.destroy_process_group()
