"""Jobs for OpenCV 4's FaceDetectorYN and FaceRecognizerSF, on one thread."""

from functools import partial

import numpy as np
from elsewhere import run_in, serve

with_opencv = partial(run_in, "opencv", ["opencv-python-headless>=4.10,<5"])
LONGEST = 640


def _detect(detector, bgr):
    detector.setInputSize(bgr.shape[1::-1])
    found = detector.detect(bgr)[1]
    return np.empty((0, 15)) if found is None else found


def detect_all(yunet, images, threshold):
    detector = cv2.FaceDetectorYN.create(yunet, "", (320, 320), threshold)
    return [_detect(detector, np.ascontiguousarray(image[..., ::-1])) for image in images]


def embed_all(sface, crops):
    network = cv2.FaceRecognizerSF.create(sface, "")
    return np.vstack([network.feature(np.ascontiguousarray(crop[..., ::-1])) for crop in crops])


def score_files(yunet, sface, paths):
    """Read each photo, make one pass at up to 640 pixels, and compare neighbours' largest faces."""
    detector = cv2.FaceDetectorYN.create(yunet, "", (320, 320), 0.6)
    network, features = cv2.FaceRecognizerSF.create(sface, ""), []
    for path in paths:
        image = cv2.imread(path)
        scale = min(1, LONGEST / max(image.shape))
        found = _detect(
            detector, cv2.resize(image, None, fx=scale, fy=scale) if scale < 1 else image
        )
        if len(found):
            image = network.alignCrop(image, found[found[:, 2].argmax()] / scale)
        features.append(network.feature(cv2.resize(image, (112, 112))))
    return [network.match(a, b) for a, b in zip(features[::2], features[1::2], strict=True)]


if __name__ == "__main__":
    import cv2

    cv2.setNumThreads(1)
    serve(globals())
