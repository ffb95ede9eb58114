import { mount } from "svelte";
import Benchmark from "../ui/Benchmark.svelte";
import "../ui/theme.css";

mount(Benchmark, { target: document.body });
