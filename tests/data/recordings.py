"""Small recordings with known contents, and a writer for each outside format."""

import io
import itertools
import json
import shutil

import av
import h5py
import hdf5plugin
import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet
import zarr
from PIL import Image

from kinet_jax.data.store import Episode

SIDE = 64
FPS = 30
CAMERA = "observation.images.top"
# Table to robot: millimetres, in a turned and shifted frame.
_TURN = 6 * np.array([[0.8, -0.6], [0.6, 0.8]])
_ORIGIN = np.array([400.0, -150.0])


def table_top(seed=0, side=SIDE):
    grain = np.random.default_rng(seed).integers(150, 200, (side // 4, side // 4), np.uint8)
    return np.asarray(Image.fromarray(grain).resize((side, side), Image.BICUBIC).convert("RGB"))


def _draw(table, centres, colours):
    image = table.astype(np.float32)
    rows, columns = np.indices(table.shape[:2])
    for (x, y), colour in zip(centres, colours, strict=True):
        cover = np.clip(5 - np.hypot(columns - x, rows - y), 0, 1)[..., None]
        image += cover * (colour - image)
    return image.round().astype(np.uint8)


def pushes(lengths, objects=2, seed=0):
    """Discs of random colours, each push sliding one of them."""
    rng, episodes, table = np.random.default_rng(seed), [], table_top()
    for length in lengths:
        centres, colours = rng.uniform(14, 50, (objects, 2)), rng.uniform(0, 120, (objects, 3))
        images, actions = [_draw(table, centres, colours)], []
        for _ in range(length):
            centre = centres[rng.integers(objects)]
            slide = np.clip(centre + rng.normal(0, 4, 2), 8, 56) - centre
            actions.append((np.stack([centre - slide, centre + slide]) @ _TURN + _ORIGIN).ravel())
            centre += slide
            images.append(_draw(table, centres, colours))
        episodes.append(Episode(np.stack(images), np.float32(actions)))
    return episodes


def streams(lengths, kind, seed=0):
    """A pusher that trails behind smoothly wandering targets."""
    rng, episodes, table = np.random.default_rng(seed), [], table_top()
    for length in lengths:
        position, target, speed = np.full(2, 32.0), np.full(2, 32.0), np.zeros(2)
        path, actions = [position], []
        for _ in range(length):
            speed = 0.7 * speed + rng.normal(0, 1.5, 2) - 0.05 * (target - 32)
            target = target + speed
            position = position + 0.5 * (target - position)
            path.append(position)
            actions.append(target @ _TURN + _ORIGIN if kind == "target" else speed @ _TURN)
        images = [_draw(table, [position], [np.array([20, 40, 200])]) for position in path]
        episodes.append(Episode(np.stack(images), np.float32(actions)))
    return episodes


def padded(actions, value=0.0):
    """An action for the last frame too, as most formats store."""
    return np.vstack([actions, np.full_like(actions[:1], value)])


def write_video(path, images, codec="libx264rgb"):
    """Lossless by default."""
    settings = {
        "libx264rgb": ("rgb24", {"crf": "0", "preset": "ultrafast", "g": "20"}),
        "libx264": ("yuv420p", {"crf": "10", "g": "20", "x264-params": "open-gop=1"}),
        "libsvtav1": ("yuv420p", {"crf": "5", "g": "2", "preset": "12", "svtav1-params": "lp=1"}),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=FPS, options=settings[codec][1])
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt = settings[codec][0]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def write_pictures(folder, images, name="frame_{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for step, image in enumerate(images):
        Image.fromarray(image).save(folder / name.format(step))


def write_csv(path, actions):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [",".join(map(str, [step, *action])) for step, action in enumerate(actions)]
    path.write_text("\n".join(["step,start_x,start_y,end_x,end_y", *rows]) + "\n")


def npz(root, episodes):
    root.mkdir(parents=True)
    for index, (images, actions) in enumerate(episodes):
        np.savez(root / f"episode_{index}.npz", images=images, actions=actions)
    return root


def videos(root, episodes):
    for index, (images, actions) in enumerate(episodes):
        write_video(root / f"episode_{index}.mp4", images)
        (root / f"episode_{index}.json").write_text(json.dumps({"actions": actions.tolist()}))
    return root


def pictures(root, episodes):
    for index, (images, actions) in enumerate(episodes):
        write_pictures(root / f"episode_{index}", images)
        write_csv(root / f"episode_{index}" / "actions.csv", actions)
    return root


def _end_to_end(episodes, last_action=0.0):
    images = np.concatenate([episode.images for episode in episodes])
    actions = np.concatenate([padded(episode.actions, last_action) for episode in episodes])
    return images, actions, np.array([len(episode.images) for episode in episodes])


def replay_buffer(root, episodes):
    images, actions, lengths = _end_to_end(episodes)
    group = zarr.open_group(root / "replay.zarr", mode="w", zarr_format=2)
    group.create_array("data/img", data=np.float32(images), chunks=(21, *images.shape[1:]))
    group.create_array("data/action", data=actions)
    group.create_array("data/keypoint", data=np.zeros((len(images), 9, 2)))
    group.create_array("meta/episode_ends", data=lengths.cumsum())
    return root / "replay.zarr"


def zipped_replay_buffer(root, episodes, with_folder=False):
    folder = replay_buffer(root, episodes)
    contents = (root, folder.name) if with_folder else (folder,)
    return shutil.make_archive(folder, "zip", *contents)


def worldmodel(root, episodes):
    images, actions, lengths = _end_to_end(episodes, np.nan)
    root.mkdir()
    with h5py.File(root / "pushes.h5", "w") as file:
        chunks = (5, *images.shape[1:])
        file.create_dataset("pixels", data=images, chunks=chunks, **hdf5plugin.Blosc())
        file.update(action=actions, ep_len=lengths, ep_offset=lengths.cumsum() - lengths)
    return root / "pushes.h5"


def robomimic(root, episodes):
    root.mkdir()
    with h5py.File(root / "demos.hdf5", "w") as file:
        for index, (images, actions) in enumerate(episodes):
            file[f"data/demo_{index}/actions"] = padded(actions)
            file[f"data/demo_{index}/obs/agentview_image"] = images
            file[f"data/demo_{index}/obs/robot0_eef_pos"] = np.zeros((len(images), 3))
    return root / "demos.hdf5"


def _lerobot_info(root, episodes, dtype, **fields):
    shape, width = list(episodes[0].images.shape[1:]), episodes[0].actions.shape[1]
    features = {
        CAMERA: {"dtype": dtype, "shape": shape, "names": ["height", "width", "channels"]},
        "action": {"dtype": "float32", "shape": [width], "names": None},
        "timestamp": {"dtype": "float32", "shape": [1], "names": None},
    }
    for name in ("frame_index", "episode_index", "index", "task_index"):
        features[name] = {"dtype": "int64", "shape": [1], "names": None}
    info = {"fps": FPS, "total_episodes": len(episodes), "chunks_size": 4, "features": features}
    (root / "meta").mkdir(parents=True)
    (root / "meta" / "info.json").write_text(json.dumps(info | fields))


def _lerobot_rows(episodes, dtype):
    """For each episode, its rows of the data table."""
    counter = itertools.count()
    for index, (images, actions) in enumerate(episodes):
        yield [
            {
                "action": action.tolist(),
                "timestamp": np.float32(step / FPS),
                "frame_index": step,
                "episode_index": index,
                "index": next(counter),
                "task_index": 0,
            }
            | ({CAMERA: {"bytes": _png(image), "path": None}} if dtype == "image" else {})
            for step, (image, action) in enumerate(zip(images, padded(actions), strict=True))
        ]


def _png(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(arrow.Table.from_pylist(rows), path, row_group_size=50)


def lerobot_v2(root, episodes, codec="libx264rgb"):
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    _lerobot_info(
        root, episodes, "video", codebase_version="v2.1", data_path=data, video_path=video
    )
    lines = []
    for index, rows in enumerate(_lerobot_rows(episodes, "video")):
        place = {"episode_chunk": index // 4, "episode_index": index, "video_key": CAMERA}
        _write_parquet(root / data.format(**place), rows)
        write_video(root / video.format(**place), episodes[index].images, codec)
        lines.append(json.dumps({"episode_index": index, "tasks": ["push"], "length": len(rows)}))
    (root / "meta" / "episodes.jsonl").write_text("\n".join(lines) + "\n")
    return root


def lerobot_v3(root, episodes, codec="libx264rgb", dtype="video", clock_rate=1.0, listed=None):
    """Tables hold 5 episodes and videos 8: LeRobot begins new files for each independently."""
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    _lerobot_info(root, episodes, dtype, codebase_version="v3.0", data_path=data, video_path=video)
    rows, entries = list(_lerobot_rows(episodes, dtype)), []
    for first in range(0, len(episodes), 5):
        path = root / data.format(chunk_index=0, file_index=first // 5)
        _write_parquet(path, list(itertools.chain(*rows[first : first + 5])))
    for first in range(0, len(episodes), 8) if dtype == "video" else ():
        path = root / video.format(video_key=CAMERA, chunk_index=0, file_index=first // 8)
        write_video(path, _end_to_end(episodes[first : first + 8])[0], codec)
    for index in listed or range(len(episodes)):
        first, last = rows[index][0]["index"], rows[index][-1]["index"] + 1
        video_start = rows[index - index % 8][0]["index"]
        in_video = {
            "chunk_index": 0,
            "file_index": index // 8,
            "from_timestamp": (first - video_start) / FPS * clock_rate,
            "to_timestamp": (last - video_start) / FPS * clock_rate,
        }
        entries.append(
            {
                "episode_index": index,
                "tasks": ["push"],
                "length": last - first,
                "data/chunk_index": 0,
                "data/file_index": index // 5,
                "dataset_from_index": first,
                "dataset_to_index": last,
            }
            | {f"videos/{CAMERA}/{key}": in_video[key] for key in in_video if dtype == "video"}
        )
    _write_parquet(root / "meta/episodes/chunk-000/file-000.parquet", entries)
    return root


def assert_holds(dataset, episodes):
    assert len(dataset) == len(episodes)
    for index, episode in enumerate(episodes):
        np.testing.assert_array_equal(dataset.episode(index).images, episode.images)
        np.testing.assert_array_equal(dataset.episode(index).actions, episode.actions)
