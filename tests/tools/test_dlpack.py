"""Tensors go between PyTorch and Fovea without a copy, and in order with each other's streams."""

import ctypes
import unittest
from ctypes import c_void_p

import capsules
import harness
import torch
from torch import Tensor

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
BUSY_CYCLES = 400_000_000  # a fifth of a second, which no launch on the host takes


class ManagedTensor(ctypes.Structure):
    _fields_ = (("dl_tensor", ctypes.c_byte * 48), ("manager", c_void_p), ("deleter", c_void_p))


class OnCpu(unittest.TestCase):
    device = "cpu"
    stream: int | None = None

    def setUp(self) -> None:
        self.fovea = capsules.open_library(harness.LIBRARY)
        self.addCleanup(lambda: self.assertEqual(self.fovea.fv_live_objects(None), 0))
        self.ctx = self.own(
            self.fovea.fv_context_new(f"device={self.device}, strict=true".encode())
        )

    def own(self, pointer: int | None) -> int:
        self.addCleanup(self.fovea.fv_unref, pointer)
        return capsules.needed(self.fovea, pointer)

    def lend(self, x: Tensor) -> int:
        return capsules.to_fovea(self.fovea, self.ctx, x, self.stream)

    def give_back(self, tensor: int) -> Tensor:
        """Takes the reference."""
        x = capsules.to_torch(self.fovea, tensor, self.stream)
        self.fovea.fv_unref(tensor)
        return x

    def evaluate(self, kind: bytes, options: bytes, tensor: int) -> int:
        fovea = self.fovea
        layer, inputs = self.own(fovea.fv_layer_new(kind, options)), c_void_p()
        inputs.value = fovea.fv_constant(tensor)
        result = capsules.needed(fovea, fovea.fv_eval_take(self.ctx, layer, inputs, 1))
        output: int = fovea.fv_ref(fovea.fv_result_tensor(result))
        fovea.fv_unref(result)
        return output

    def doubled(self, tensor: int) -> int:
        return self.evaluate(b"formula", b'formula="2 * x"', tensor)

    def views(self) -> list[Tensor]:
        x = torch.randn(4, 8, 6, 8, device=self.device)
        last = x.contiguous(memory_format=torch.channels_last)
        unaligned = x.flatten()[1:769].view(2, 8, 6, 8)
        return [x, last, x.transpose(0, 3), x[1:, 1::2, :, 3:], x[:1].expand_as(x), unaligned]

    def test_every_type_keeps_its_address(self) -> None:
        floats = [torch.float64, torch.float32, torch.bfloat16, torch.float16]
        for dtype in [*floats, torch.int32, torch.int64, torch.uint8, torch.bool]:
            x = torch.arange(6, device=self.device).to(dtype).view(2, 3)
            y = self.give_back(self.lend(x))
            self.assertEqual((y.data_ptr(), y.device), (x.data_ptr(), x.device))
            self.assertEqual(y.dtype, torch.uint8 if dtype == torch.bool else dtype)
            self.assertTrue(torch.equal(y, x.to(y.dtype)))

    def test_views_keep_their_strides_and_are_not_written(self) -> None:
        for x in self.views():
            before, tensor = x.clone(), self.own(self.lend(x))
            self.assertEqual(self.fovea.fv_tensor_data(tensor), x.data_ptr())
            self.assertEqual(tuple(self.fovea.fv_tensor_strides(tensor)[:4]), x.stride())
            self.assertEqual(
                capsules.to_torch(self.fovea, tensor, self.stream).stride(), x.stride()
            )
            self.assertTrue(torch.equal(self.give_back(self.doubled(tensor)), 2 * before))
            self.assertTrue(torch.equal(x, before))

    def test_products_take_any_view(self) -> None:
        # A copy is aligned and dense, and the seed gives both layers the same weights.
        layers = {
            b"conv2d": b"in_channels=%d, out_channels=8, kernel_size=3",
            b"dense": b"in_features=%d, out_features=8",
        }
        for kind, options in layers.items():
            for x in self.views():
                outputs = []
                for given in (x, x.clone(memory_format=torch.contiguous_format)):
                    self.assertEqual(self.fovea.fv_context_set(self.ctx, b"seed=1"), 0)
                    sized = options % x.shape[1 if kind == b"conv2d" else 3]
                    output = self.evaluate(kind, sized, self.own(self.lend(given)))
                    outputs.append(self.give_back(output))
                torch.testing.assert_close(outputs[0], outputs[1])

    def test_pytorchs_deleter_runs_once_after_the_last_use(self) -> None:
        managed = capsules.take_from_capsule(torch.arange(1000.0, device=self.device))
        header, calls = ManagedTensor.from_address(managed), []
        original = Deleter(header.deleter)

        def count(pointer: int) -> None:
            calls.append(pointer)
            original(pointer)

        counting = Deleter(count)
        header.deleter = ctypes.cast(counting, c_void_p)
        y = self.give_back(self.fovea.fv_tensor_from_dlpack(self.ctx, managed, self.stream))
        torch.zeros(1000, device=self.device)  # would get the memory, if that were free
        self.assertEqual((calls, y.sum().item()), ([], 499500))
        del y
        self.assertEqual(calls, [managed])

    def test_foveas_memory_lasts_as_long_as_pytorchs_views(self) -> None:
        x = self.own(self.lend(torch.ones(1000, device=self.device)))
        before, output = self.fovea.fv_live_objects(b"storage"), self.doubled(x)
        address = self.fovea.fv_tensor_data(output)
        view = self.give_back(output)[10:]
        self.fovea.fv_unref(self.evaluate(b"formula", b'formula="-x"', x))
        self.assertEqual((view.data_ptr(), view.sum().item()), (address + 40, 1980))
        self.assertEqual(self.fovea.fv_live_objects(b"storage"), before + 1)
        del view
        self.assertEqual(self.fovea.fv_live_objects(b"storage"), before)

    def test_a_type_that_fovea_lacks_is_named(self) -> None:
        with self.assertRaisesRegex(ValueError, "no int16 elements"):
            self.lend(torch.zeros(2, dtype=torch.int16, device=self.device))


@unittest.skipUnless(torch.cuda.is_available() or "cuda" in harness.DEVICE, "there is no GPU")
class OnGpusDefaultStream(OnCpu):
    device = harness.DEVICE if "cuda" in harness.DEVICE else "cuda:0"

    def setUp(self) -> None:
        torch.cuda.set_device(torch.device(self.device).index or 0)
        super().setUp()

    def warmed_up(self) -> Tensor:
        """Ones. Compiling, loading a kernel or allocating would make the host wait, and hide a
        missing order."""
        x = torch.ones(1 << 20, device=self.device)
        torch.cuda._sleep(1)
        for _ in range(2):
            tensor = self.lend(x.add_(0))
            self.give_back(self.doubled(tensor)).clone()
            self.fovea.fv_unref(self.evaluate(b"formula", b'formula="-x"', tensor))
            self.fovea.fv_unref(tensor)
        torch.cuda.synchronize()
        return x

    def test_fovea_waits_for_the_stream_and_the_host_does_not(self) -> None:
        x = self.warmed_up()
        torch.cuda._sleep(BUSY_CYCLES)
        output = self.doubled(self.own(self.lend(x.add_(20))))
        self.assertFalse(torch.cuda.current_stream().query())
        self.assertTrue((self.give_back(output) == 42).all())

    def test_the_stream_waits_for_fovea(self) -> None:
        x, producer = self.warmed_up(), torch.cuda.Stream()
        with torch.cuda.stream(producer):
            torch.cuda._sleep(BUSY_CYCLES)
            tensor = capsules.to_fovea(self.fovea, self.ctx, x.add_(20), producer.cuda_stream)
        y = self.give_back(self.doubled(self.own(tensor))).clone()
        self.assertFalse(producer.query())
        self.assertTrue((y == 42).all())

    def test_foveas_memory_is_not_reused_while_the_stream_reads(self) -> None:
        x = self.own(self.lend(self.warmed_up()))
        y = self.give_back(self.doubled(x))
        torch.cuda._sleep(BUSY_CYCLES)
        copy = y.clone()
        del y
        self.own(self.evaluate(b"formula", b'formula="-x"', x))
        self.assertTrue((copy == 2).all())

    def test_pytorchs_memory_goes_back_after_foveas_reads(self) -> None:
        x, other = self.warmed_up(), torch.cuda.Stream()
        with torch.cuda.stream(other):  # holds up Fovea's stream alone
            torch.cuda._sleep(BUSY_CYCLES)
            self.own(capsules.to_fovea(self.fovea, self.ctx, x, other.cuda_stream))
        tensor = self.lend(x)
        output = self.doubled(tensor)
        self.fovea.fv_unref(tensor)
        x.add_(100)
        self.assertTrue((self.give_back(output) == 2).all())


class OnGpusSideStream(OnGpusDefaultStream):
    def setUp(self) -> None:
        super().setUp()
        side = torch.cuda.Stream()
        self.addCleanup(torch.cuda.set_stream, torch.cuda.current_stream())
        torch.cuda.set_stream(side)
        self.stream = side.cuda_stream
