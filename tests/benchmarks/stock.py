"""The baseline for training speed: our network, loss and augmentation, put together the usual MONAI way."""

import os

import torch
from monai.data import DataLoader, Dataset
from monai.engines import SupervisedTrainer
from monai.transforms import Compose

from monai_ext.data.batches import make_batch
from monai_ext.methods import OrderedPSDF
from monai_ext.transforms import AddMirroredd, BScans


def stock_trainer(ours, batch_size, steps):
    """Float32 and Adam, with each crop augmented on its own in the loader's workers."""
    augmentation = Compose([step for step in ours.batches.augmentation.transforms if type(step) is not AddMirroredd])

    def crop(index):
        batch = make_batch([ours.training[index % len(ours.training)]], augmentation, torch.device("cpu"))
        return {key: value[0] for key, value in batch._asdict().items()}

    def prepare_batch(batch, device, non_blocking):
        labels = BScans.of(**{key: value.to(device) for key, value in batch.items()})
        return labels.image[:, None], labels

    device = ours.state.device
    workers = min(8, os.process_cpu_count()) if device.type == "cuda" else 0
    dataset = Dataset(range(batch_size * steps), crop)
    loader = DataLoader(dataset, batch_size=batch_size, num_workers=workers, persistent_workers=workers > 0)
    network = OrderedPSDF(ours.method.names).to(device)
    optimizer = torch.optim.Adam(network.parameters())
    return SupervisedTrainer(device, 2, loader, network, optimizer, network.loss, prepare_batch=prepare_batch)
