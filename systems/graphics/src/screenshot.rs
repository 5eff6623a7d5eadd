//! Reading a picture back, as a PNG file.

use std::io::Cursor;

use purlin::Result;

use crate::upload::Maker;

pub(crate) fn png(maker @ Maker { device, queue, .. }: &Maker, picture: &wgpu::Texture) -> Result<Vec<u8>> {
    let (width, height) = (picture.width(), picture.height());
    let row = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(row) * u64::from(height),
        usage,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(row), rows_per_image: None };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        picture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
        picture.size(),
    );
    queue.submit([encoder.finish()]);
    let (mapped, answer) = std::sync::mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |outcome| _ = mapped.send(outcome));
    maker.wait_for(&answer)??;
    let mapped = buffer.get_mapped_range(..)?;
    let order = if picture.format() == wgpu::TextureFormat::Bgra8UnormSrgb { [2, 1, 0] } else { [0, 1, 2] };
    let pixels = mapped.chunks(row as usize).flat_map(|row| row.chunks(4).take(width as usize));
    let rgb: Vec<u8> = pixels.flat_map(|pixel| order.map(|channel| pixel[channel])).collect();
    let mut file = Cursor::new(Vec::new());
    image::write_buffer_with_format(&mut file, &rgb, width, height, image::ColorType::Rgb8, image::ImageFormat::Png)?;
    Ok(file.into_inner())
}
