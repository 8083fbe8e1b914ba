// Reads an emulator's screen as palette indices, through ale-py's Python interface.
#pragma once

#include "array_renderer.h"
#include "guard.h"

namespace framestep {

class ScreenReader : public Keeper {
 public:
  // `learn` is called with each screen that has an index whose flag in `known` is not set.
  ScreenReader(const Kernels& kernels, Handle ale, Handle known, Handle learn)
      : kernels_(kernels),
        get_screen_(keep(ale.attr("getScreen"))),
        known_(keep(known)),
        learn_(keep(learn)),
        form_(py::dtype::of<u8>(), ale.attr("getScreenDims")().cast<std::vector<py::ssize_t>>()) {}

  // An array that does not change for as long as anyone holds it.
  Object read() {
    Object screen = spare();
    call(get_screen_, screen);
    const u8 *indices = form_.memory_of(screen), *known = flags_.memory_of(known_);
    require(indices && known, "a reader needs uint8 screens, and 256 uint8 flags");
    if (!kernels_.all_known(indices, form_.bytes, known)) call(learn_, screen);
    return screen;
  }

  // Offers screens for any game of this process to read into, once nobody holds them. They have just been compared
  // with their successors, so they are in the CPU's cache, where a game's own would have left it by its next step.
  static void offer(Handle screen) {
    std::vector<Object>& list = spares();
    if (list.size() == kMostSpares) list.erase(list.begin());
    list.push_back(borrowed(screen));
  }

 private:
  static constexpr size_t kMostSpares = 8;

  static std::vector<Object>& spares() {
    static auto* list = new std::vector<Object>();  // Never freed, since Python ends before C++ does.
    return *list;
  }

  Object spare() const {
    std::vector<Object>& list = spares();
    for (auto screen = list.end(); screen != list.begin();) {
      if ((--screen)->ref_count() > 1 || !form_.memory_of(*screen)) continue;
      Object found = std::move(*screen);
      list.erase(screen);
      return found;
    }
    const py::array_t<u8> memory(form_.bytes + kCacheLine);
    const size_t padding = -reinterpret_cast<std::uintptr_t>(memory.data()) % kCacheLine;
    return py::array_t<u8>(form_.shape, memory.data() + padding, memory);
  }

  const Kernels& kernels_;
  const Handle get_screen_, known_, learn_;
  const Form form_, flags_{py::dtype::of<u8>(), {256}};
};

// The current screen in colour, for as long as the guard holds and `odd_indices` is empty. After that, `otherwise`'s.
class Painter : public Keeper {
 public:
  Painter(Handle reader, Handle renderer, Handle colors, const py::list& odd_indices, Handle guard, Handle otherwise)
      : reader_(keep_native<ScreenReader>(reader)),
        renderer_(keep_native<ArrayRenderer>(renderer)),
        guard_(keep_native<Guard>(guard)),
        colors_(keep(colors)),
        odd_indices_(keep(odd_indices)),
        otherwise_(keep(otherwise)) {}

  Object picture(Handle) {
    if (!guard_.holds()) return call(otherwise_);
    const Object screens = tuple_of(1, [&](size_t) { return reader_.read(); });
    ScreenReader::offer(item(screens, 0));
    return PyList_GET_SIZE(odd_indices_.ptr()) ? call(otherwise_) : renderer_.indices(screens, colors_);
  }

 private:
  ScreenReader& reader_;
  ArrayRenderer& renderer_;
  const Guard& guard_;
  const Handle colors_, odd_indices_, otherwise_;
};

}  // namespace framestep
