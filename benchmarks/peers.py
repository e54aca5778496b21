"""What kinlearn replaces: scikit-image loops, and both papers' algorithms as they are printed."""

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit
from skimage.feature import hog, local_binary_pattern
from skimage.util import img_as_ubyte

_CELL = 59 * np.add.outer(np.arange(64) // 8 * 8, np.arange(64) // 8)


def skimage_lbp(image):
    codes = local_binary_pattern(np.asarray(image.convert("L")), 8, 1, "nri_uniform").astype(int)
    return np.sqrt(np.bincount((codes + _CELL).ravel(), minlength=3776) / 64)


def skimage_hog(image):
    grey = np.asarray(image.convert("L"))
    return np.hstack([hog(grey, 9, (cell, cell), (1, 1), "L2") for cell in (4, 8)])


def describe(descriptor, images):
    pictures = (Image.fromarray(img_as_ubyte(image)).resize((64, 64)) for image in images)
    return np.array([descriptor(picture) for picture in pictures])


class PaperProblem:
    """SSML's problem on listed pairs of unit vectors, with labels of -1 and 1."""

    def __init__(self, a, b, sign, delta, gamma):
        self.a, self.b, self.sign, self.delta, self.gamma = a, b, sign, delta, gamma
        self.mu = (a * b).sum(axis=1).mean()

    def loss(self, M):
        margin = self.delta * self.sign * (self.mu - ((self.a @ M) * self.b).sum(axis=1))
        gradient = self.a.T @ (-(self.sign * expit(margin))[:, None] * self.b)
        return np.logaddexp(0, margin).sum() / self.delta, (gradient + gradient.T) / 2

    def objective(self, M):
        return self.loss(M)[0] + self.gamma * np.linalg.norm(M, axis=1).sum()

    def literal_admm(self, rho=1.0, tol=1e-3):
        """Algorithm 1, to the same relative residual as ours."""
        d = self.a.shape[1]
        M, Z, U_M, U_W = np.eye(d), np.eye(d), np.zeros((d, d)), np.zeros((d, d))

        def m_objective(flat, centre):
            value, gradient = self.loss(flat.reshape(d, d))
            offset = flat - centre.ravel()
            return value + rho / 2 * offset @ offset, gradient.ravel() + rho * offset

        for _ in range(2000):
            M = minimize(m_objective, M.ravel(), (Z - U_M,), "L-BFGS-B", jac=True).x.reshape(d, d)
            V = Z - U_W
            W = V * np.maximum(1 - self.gamma / (rho * np.linalg.norm(V, axis=1, keepdims=True)), 0)
            W = (W + W.T) / 2
            values, vectors = np.linalg.eigh((M + W + U_M + U_W) / 2)
            last, Z = Z, (vectors * np.maximum(values, 0)) @ vectors.T
            U_M, U_W = U_M + M - Z, U_W + W - Z
            if max(
                np.linalg.norm([M - Z, W - Z]), np.linalg.norm(Z - last)
            ) <= tol * np.linalg.norm(Z):
                break
        return Z

    def cvxpy(self):
        import cvxpy as cp

        M = cp.Variable((self.a.shape[1],) * 2, PSD=True)
        similarity = cp.sum(cp.multiply(self.a @ M, self.b), axis=1)
        loss = cp.sum(cp.logistic(cp.multiply(self.delta * self.sign, self.mu - similarity)))
        cp.Problem(cp.Minimize(loss / self.delta + self.gamma * cp.sum(cp.norm(M, axis=1)))).solve(
            cp.SCS
        )
        return M.value


def literal_dsmm_step(net, train, meta):
    """Algorithm 1 by second-order autograd, on batches in which every pair has its own images."""
    import torch
    from torch.func import functional_call
    from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

    model, miner = net.module_.train(), net.miner_

    def forward(parameters, batch):
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        return functional_call(model, (parameters, buffers), (batch.faces, batch.index))[0]

    parameters = dict(model.named_parameters())
    logits = forward(parameters, train)
    loss = (miner(logits, train.kin) * cross_entropy(logits, train.kin, reduction="none")).mean()
    gradient = torch.autograd.grad(loss, list(parameters.values()), create_graph=True)
    virtual = {
        n: p - net.virtual_lr * g for (n, p), g in zip(parameters.items(), gradient, strict=True)
    }
    net.miner_optimizer_.zero_grad()
    cross_entropy(forward(virtual, meta), meta.kin).backward(inputs=list(miner.parameters()))
    net.miner_optimizer_.step()

    logits = model(train.faces, train.index)[0]
    weights = miner(logits, train.kin).detach()
    net.optimizer_.zero_grad()
    (weights / weights.sum() @ cross_entropy(logits, train.kin, reduction="none")).backward()
    net.optimizer_.step()
