//! How much memory a graphics card has. wgpu does not tell, so its backends are asked.
#![allow(unsafe_code, reason = "wgpu hands out a backend's own adapter only unsafely")]

use wgpu::hal::api;

/// For a card whose backend does not say, as OpenGL does not.
const CAUTIOUS_BYTES: u64 = 2 << 30;

/// `None` for a GPU that uses the machine's memory.
pub(crate) fn of(adapter: &wgpu::Adapter) -> Option<u64> {
    (adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu)
        .then(|| reported(adapter).unwrap_or(CAUTIOUS_BYTES))
}

fn reported(adapter: &wgpu::Adapter) -> Option<u64> {
    #[cfg(windows)]
    let bytes = dxgi(adapter).or_else(|| vulkan(adapter));
    #[cfg(target_vendor = "apple")]
    let bytes = metal(adapter);
    #[cfg(not(any(windows, target_vendor = "apple")))]
    let bytes = vulkan(adapter);
    bytes.filter(|&bytes| bytes > 0)
}

/// The largest heap that is on the card. Smaller ones are windows into that, or the machine's memory.
#[cfg(not(target_vendor = "apple"))]
fn vulkan(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the backend's adapter is only read, and is not destroyed.
    let adapter = unsafe { adapter.as_hal::<api::Vulkan>() }?;
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the device is one of that instance's, and the guard keeps both alive.
    let memory = unsafe { instance.get_physical_device_memory_properties(adapter.raw_physical_device()) };
    let local = memory.memory_heaps_as_slice().iter().filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0);
    local.map(|heap| heap.size).max()
}

#[cfg(windows)]
fn dxgi(adapter: &wgpu::Adapter) -> Option<u64> {
    // SAFETY: the backend's adapter is only read, and is not destroyed.
    let adapter = unsafe { adapter.as_hal::<api::Dx12>() }?;
    // SAFETY: the call has no conditions but that the adapter is alive.
    let description = unsafe { adapter.as_raw().GetDesc1() }.ok()?;
    Some(description.DedicatedVideoMemory as u64)
}

#[cfg(target_vendor = "apple")]
fn metal(adapter: &wgpu::Adapter) -> Option<u64> {
    use objc2_metal::MTLDevice;
    // SAFETY: the backend's adapter is only read, and is not destroyed.
    let adapter = unsafe { adapter.as_hal::<api::Metal>() }?;
    Some(adapter.raw_device().recommendedMaxWorkingSetSize())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    #[ignore = "needs a GPU adapter"]
    fn vulkan_tells_the_size_of_its_heap() {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
        let bytes = super::reported(adapters.first().expect("this test needs a Vulkan driver"));
        assert!(bytes.is_some_and(|bytes| bytes >= 128 << 20), "{bytes:?}");
    }
}
