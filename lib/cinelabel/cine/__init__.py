"""Cines: readers, scale, and the geometry between stored frame, network and millimetres."""
