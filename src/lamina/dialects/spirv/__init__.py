"""Of the spirv dialect, the attributes that describe a Vulkan device and a kernel's interface."""

from typing import Self

from lamina import ir
from lamina.dialects._records import Entry, Record, attribute, boolean, integer
from lamina.text import AttributeParser, DialectAttr, EnumAttr

VERSIONS = tuple(f"v1.{minor}" for minor in range(7))
_APIS = ("Metal", "OpenCL", "Vulkan", "WebGPU", "Unknown")
_VENDORS = ("AMD", "Apple", "ARM", "Imagination", "Intel", "NVIDIA", "Qualcomm", "SwiftShader")
_DEVICE_TYPES = ("CPU", "DiscreteGPU", "IntegratedGPU", "Other", "Unknown")


class StorageClass(EnumAttr, name="spirv.storage_class"):
    cases = (
        *("UniformConstant", "Input", "Uniform", "Output", "Workgroup", "CrossWorkgroup"),
        *("Private", "Function", "Generic", "PushConstant", "AtomicCounter", "Image"),
        *("StorageBuffer", "PhysicalStorageBuffer"),
    )


class Requirements(DialectAttr, name="spirv.vce"):
    version: str
    capabilities: tuple[str, ...]
    extensions: tuple[str, ...]

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        version = p.one_of(VERSIONS)
        p.expect(",")
        capabilities = p.delimited("[", p.keyword)
        p.expect(",")
        extensions = p.delimited("[", p.keyword)
        p.expect(">")
        return cls(version, tuple(capabilities), tuple(extensions))

    def body(self, show: ir.Show) -> str:
        return f"<{self.version}, [{', '.join(self.capabilities)}], [{', '.join(self.extensions)}]>"


class CooperativeMatrix(Record, name="spirv.coop_matrix_props_khr"):
    entries = {
        **{f"{dim}_size": integer() for dim in "mnk"},
        **{f"{role}_type": Entry(AttributeParser.type) for role in ("a", "b", "c", "result")},
        "acc_sat": boolean(),
        "scope": Entry(lambda p: p.delimited("<", p.keyword)[0], text="<{}>".format),
    }


class ResourceLimits(Record, name="spirv.resource_limits"):
    entries = {
        "max_compute_shared_memory_size": integer(16384),
        "max_compute_workgroup_invocations": integer(128),
        "max_compute_workgroup_size": attribute(ir.ArrayAttr),
        "subgroup_size": integer(32),
        "min_subgroup_size": integer(),
        "max_subgroup_size": integer(),
        "cooperative_matrix_properties_khr": attribute(ir.ArrayAttr),
    }


class TargetEnv(DialectAttr, name="spirv.target_env"):
    requirements: Requirements
    limits: ResourceLimits
    api: str = "Unknown"
    #: The vendor, the type of device and its number, as far as they are known.
    device: tuple[str | int, ...] = ()

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        requirements, api, device = p.attribute_of(Requirements), "Unknown", list[str | int]()
        p.expect(",")
        if p.accept("api"):
            p.expect("=")
            api = p.one_of(_APIS)
            p.expect(",")
        if p.at_keyword:
            device.append(p.one_of((*_VENDORS, "Unknown")))
            device += [p.one_of(_DEVICE_TYPES)] if p.accept(":") else []
            device += [p.integer()] if p.accept(":") else []
            p.expect(",")
        limits = p.attribute_of(ResourceLimits)
        p.expect(">")
        known = device[: device.index("Unknown")] if "Unknown" in device else device
        return cls(requirements, limits, api, tuple(known))

    def body(self, show: ir.Show) -> str:
        api, device = f"api={self.api}" * (self.api != "Unknown"), ":".join(map(str, self.device))
        parts = show(self.requirements), api, device, show(self.limits)
        return f"<{', '.join(filter(None, parts))}>"


class EntryPointABI(Record, name="spirv.entry_point_abi"):
    entries = {
        "workgroup_size": Entry(
            lambda p: tuple(p.delimited("[", p.integer)), text=lambda sizes: str(list(sizes))
        ),
        "subgroup_size": integer(),
        "target_width": integer(),
    }


class InterfaceVarABI(DialectAttr, name="spirv.interface_var_abi"):
    descriptor_set: int
    binding: int
    storage_class: str | None

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<", "(")
        descriptor_set = p.integer()
        p.expect(",")
        binding = p.integer()
        p.expect(")")
        storage_class = p.one_of(StorageClass.cases) if p.accept(",") else None
        p.expect(">")
        return cls(descriptor_set, binding, storage_class)

    def body(self, show: ir.Show) -> str:
        storage = f", {self.storage_class}" if self.storage_class else ""
        return f"<({self.descriptor_set}, {self.binding}){storage}>"
